// Package workload is a scenario's view of a workload cluster: its Nodes, whether its API
// keeps answering and keeps what it is told, and a database that runs in it.
package workload

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// requestTimeout is short, since a request to a node that has lost its power gets no answer at all.
const requestTimeout = 3 * time.Second

// Dialer connects to an address in the lab.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Cluster is a workload cluster.
type Cluster struct {
	// Config is for other clients, and Address is the IP address of the API.
	Config  *rest.Config
	Address string

	Core corev1client.CoreV1Interface
	Apps appsv1client.AppsV1Interface
}

// Connect sends no request.
func Connect(kubeconfig *clientcmdapi.Config, dial Dialer) (*Cluster, error) {
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	// HTTP/2 would go on using a connection on which a request has timed out.
	config.NextProtos = []string{"http/1.1"}
	config.Dial, config.Proxy, config.QPS, config.WarningHandler = dial, noProxy, -1, rest.NoWarnings{}
	c := &Cluster{Config: rest.CopyConfig(config), Address: server.Hostname()}
	config.Timeout = requestTimeout
	if c.Core, err = corev1client.NewForConfig(config); err == nil {
		c.Apps, err = appsv1client.NewForConfig(config)
	}
	return c, err
}

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// Nodes lists them.
func (c *Cluster) Nodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := c.Core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// IsReady reports whether a Node is.
func IsReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
