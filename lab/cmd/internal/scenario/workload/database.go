package workload

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

//go:embed database.yaml
var databaseManifest []byte

const databaseName, databasePort = "b7lab-database", 2379

// StartDatabase creates what is missing of it. It is an etcd, since every node has that image.
func (c *Cluster) StartDatabase(ctx context.Context) error {
	members, err := c.Core.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=etcd"})
	if err != nil {
		return err
	} else if len(members.Items) == 0 {
		return errors.New("the cluster has no etcd pod, whose image the database uses")
	}
	var deployment appsv1.Deployment
	if err := yaml.UnmarshalStrict(databaseManifest, &deployment); err != nil {
		return err
	}
	deployment.Spec.Template.Spec.Containers[0].Image = members.Items[0].Spec.Containers[0].Image
	if _, err := c.Apps.Deployments(metav1.NamespaceDefault).Create(ctx, &deployment, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	_, err = c.Core.Services(metav1.NamespaceDefault).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: databaseName},
		Spec:       corev1.ServiceSpec{Selector: deployment.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Port: databasePort}}},
	}, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

// record is a key and its value, as etcd's JSON has them.
type record struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

const recordKey = "record"

// Store gives the database its one record.
func (c *Cluster) Store(ctx context.Context, value string) error {
	_, err := c.askDatabase(ctx, "put", record{[]byte(recordKey), []byte(value)})
	return err
}

// Load returns that record, or "" if the database has none.
func (c *Cluster) Load(ctx context.Context) (string, error) {
	found, err := c.askDatabase(ctx, "range", record{Key: []byte(recordKey)})
	if len(found) == 0 {
		return "", err
	}
	return string(found[0].Value), err
}

// askDatabase goes through the API server, and from there over the pod network.
func (c *Cluster) askDatabase(ctx context.Context, verb string, request record) ([]record, error) {
	body, _ := json.Marshal(request) // It has only bytes.
	text, err := c.Core.RESTClient().Post().Namespace(metav1.NamespaceDefault).Resource("services").Name(databaseName).
		SubResource("proxy").Suffix("v3", "kv", verb).Body(body).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var answer struct{ Kvs []record }
	err = json.Unmarshal(text, &answer)
	return answer.Kvs, err
}
