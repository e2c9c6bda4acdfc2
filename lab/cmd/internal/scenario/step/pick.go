package step

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "pick", Required: []string{"as", "cluster", "role"},
		Doc: "Gives a name to one of a cluster's hosts, for the `host` of later steps. With the role `address` it is the one that holds the API's address; " +
			"with `control-plane` or `worker`, that of the oldest such machine",
		parse: parsePick,
		undo:  noUndo,
	})
}

const roleAddress, roleControlPlane, roleWorker = "address", "control-plane", "worker"

// Pick names a host by what it does at the time.
type Pick struct{ As, Cluster, Role string }

// pickedHosts has the host for each name. To a Parser they are empty.
type pickedHosts map[string]string

func parsePick(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Pick{Label(m.Need("as")), p.cluster(m.Need("cluster")), m.Need("role").OneOf("role", []string{roleAddress, roleControlPlane, roleWorker})}
	if strings.HasPrefix(a.As, "host-") || strings.HasPrefix(a.As, "sim-") {
		m.Get("as").Errorf("%s looks like one of the lab's own names; choose another, such as victim", a.As)
	} else if a.As != "" {
		mapOf[pickedHosts](&p.state)[a.As] = ""
	}
	return a
}

func (Pick) Scope() Scope { return Scope{WholeLab: true} }

func (a Pick) Run(ctx context.Context, e *Env) error {
	find := a.oldestHost
	if a.Role == roleAddress {
		find = a.addressHolder
	}
	return labclient.Await(ctx, labclient.ClusterTimeout, func() error {
		host, err := find(ctx, e)
		if err == nil {
			mapOf[pickedHosts](&e.state)[a.As] = host
			e.Show.Note("    " + a.As + " is " + host)
		}
		return err
	})
}

func (a Pick) addressHolder(ctx context.Context, e *Env) (host string, _ error) {
	api, err := e.api(ctx, a.Cluster)
	if err != nil {
		return "", err
	}
	// After an answer, the lab knows where that came from.
	if _, err := api.Nodes(ctx); err != nil {
		return "", err
	}
	err = e.Lab.Ask(ctx, control.Request{Op: control.FindHolder, Address: api.Address}, &host)
	return host, err
}

func (a Pick) oldestHost(ctx context.Context, e *Env) (string, error) {
	var list clusterv1.MachineList
	if err := e.Lab.Kube.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault), client.MatchingLabels{clusterv1.ClusterNameLabel: a.Cluster}); err != nil {
		return "", err
	}
	machines := slices.DeleteFunc(list.Items, func(m clusterv1.Machine) bool {
		return m.Spec.ProviderID == "" || m.DeletionTimestamp != nil || metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel) != (a.Role == roleControlPlane)
	})
	if len(machines) == 0 {
		return "", fmt.Errorf("%s has no %s machine that is provisioned", a.Cluster, a.Role)
	}
	oldest := slices.MinFunc(machines, func(a, b clusterv1.Machine) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return path.Base(oldest.Spec.ProviderID), nil
}

// onPicked is an Action that names a picked host, which is known only when it runs.
type onPicked struct{ Action }

// bindLate wraps an action if it needs that.
func (p *Parser) bindLate(action Action) Action {
	scope, picked := action.Scope(), mapOf[pickedHosts](&p.state)
	for _, name := range []string{scope.Host, scope.OtherHost} {
		if _, is := picked[name]; is {
			return onPicked{action}
		}
	}
	return action
}

func (a onPicked) Scope() Scope {
	scope := a.Action.Scope()
	scope.Host, scope.OtherHost, scope.WholeLab = "", "", true
	return scope
}

func (a onPicked) Run(ctx context.Context, e *Env) error {
	picked := mapOf[pickedHosts](&e.state)
	return a.withHosts(func(name string) string { return cmp.Or(picked[name], name) }).Run(ctx, e)
}

func (a onPicked) preflight(ctx context.Context, e *Env) error {
	return Step{Action: a.withHosts(func(string) string { return "" })}.Preflight(ctx, e)
}

// withHosts relies on each Action being a struct that has its hosts in Host and With.
func (a onPicked) withHosts(replace func(string) string) Action {
	action := reflect.New(reflect.TypeOf(a.Action)).Elem()
	action.Set(reflect.ValueOf(a.Action))
	for _, name := range []string{"Host", "With"} {
		if field := action.FieldByName(name); field.IsValid() {
			field.SetString(replace(field.String()))
		}
	}
	return action.Interface().(Action)
}
