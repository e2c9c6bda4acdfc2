package step

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/workload"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

func init() {
	register(Kind{
		Name: "cluster", Required: []string{"name"}, Optional: []string{"controlPlanes", "workers", "spare", "os", "hosts", "spec"},
		Doc: "Creates a kubeadm cluster from the provider's template, and does not wait. `os` is `kubeadm`, `kubeadm-previous` or an image of yours. " +
			"`hosts` is `simulated` or `vms`; the default is `simulated` if the lab has such hosts and they can run the OS. " +
			"The scenario does not start without `spare` more free hosts than nodes. `spec` is as for `provision`",
		parse: parseCluster,
		undo:  undoFuncs{deleteMachines: removeClusters},
	})
}

// The kinds of host that a cluster can have.
const onSimulated, onVMs = "simulated", "vms"

// Cluster creates a workload cluster.
type Cluster struct {
	Name                          string
	ControlPlanes, Workers, Spare int
	// OS and Hosts are empty for their defaults.
	OS, Hosts string
	Spec      MachineSpec
}

// clusterNames are those that cluster steps have named.
type clusterNames map[string]bool

// clusters are those that the scenario has created, by name.
type clusters map[string]*cluster

type cluster struct {
	// objects starts with the Cluster.
	objects []*unstructured.Unstructured
	// api is nil until it has first been needed.
	api *workload.Cluster
	// bootIDs has the first that each Node was seen with, by its UID, and rebooted those seen with another.
	bootIDs  map[string]string
	rebooted map[string]bool
}

func parseCluster(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Cluster{Name: Label(m.Need("name")), ControlPlanes: 1, OS: m.Get("os").Word(), Spec: parseMachineSpec(m.Get("spec"))}
	a.Hosts = m.Get("hosts").OneOf("hosts", []string{onSimulated, onVMs})
	if count, given := controlPlaneCount(m.Get("controlPlanes")); given {
		a.ControlPlanes = count
	}
	a.Workers, _ = m.Get("workers").Int(0, network.MaxHosts)
	a.Spare, _ = m.Get("spare").Int(0, network.MaxHosts)
	names := mapOf[clusterNames](&p.state)
	if names[a.Name] || a.Name == lab.MgmtCluster || a.Name == lab.TargetCluster {
		m.Get("name").Errorf("there is a cluster named %s already; choose another name", a.Name)
	}
	names[a.Name] = true
	return a
}

func controlPlaneCount(node yamlfile.Node) (count int, given bool) {
	if count, given = node.Int(1, network.MaxHosts); given && count%2 == 0 {
		node.Errorf("controlPlanes cannot be %d; etcd needs an odd number", count)
	}
	return count, given
}

// cluster reads the name of one that an earlier step creates.
func (p *Parser) cluster(node yamlfile.Node) string {
	names := slices.Sorted(maps.Keys(mapOf[clusterNames](&p.state)))
	if len(names) == 0 {
		node.Errorf("unknown cluster %.70q; add an earlier step that creates it, such as cluster: {name: site}", node.Word())
		return ""
	}
	return node.OneOf("cluster", names)
}

func (Cluster) Scope() Scope { return Scope{Arbitrary: true} }

var soonFree = []string{string(infrav1.StateAvailable), string(infrav1.StateCleaning), string(infrav1.StateInspecting)}

// manifest also returns the free hosts of the kind that the cluster takes.
func (a Cluster) manifest(ctx context.Context, e *Env) (_ []*unstructured.Unstructured, free []string, _ error) {
	status, err := e.Lab.Status(ctx)
	if err != nil {
		return nil, nil, err
	}
	runsInContainers := slices.Contains([]lab.OS{"", lab.OSKubeadm, lab.OSKubeadmPrevious}, lab.OS(a.OS))
	simulated := a.Hosts == onSimulated || a.Hosts == "" && runsInContainers && slices.ContainsFunc(status.Hosts, func(h lab.Host) bool { return h.Simulated })
	for _, host := range status.Hosts {
		if host.Simulated == simulated && host.Consumer == "" && host.Cluster == lab.MgmtCluster && slices.Contains(soonFree, host.State) {
			free = append(free, host.Name)
		}
	}
	text, err := e.Lab.ClusterManifest(ctx, lab.Cluster{Name: a.Name, ControlPlanes: a.ControlPlanes, Workers: a.Workers, OS: lab.OS(a.OS), Simulated: simulated})
	if err != nil {
		return nil, nil, err
	}
	objects, err := objectyaml.Decode(text)
	for _, object := range objects {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	return objects, free, errors.Join(err, a.Spec.applyTo(objects))
}

// preflight also has the OS built, if that is needed.
func (a Cluster) preflight(ctx context.Context, e *Env) error {
	objects, free, err := a.manifest(ctx, e)
	if err != nil {
		return err
	}
	hosts, err := deploy.Target{Client: e.Lab.Kube}.Hosts(ctx)
	if err != nil {
		return err
	}
	free = slices.DeleteFunc(free, func(name string) bool { return hosts[name].Spec.Maintenance })
	if needed := a.ControlPlanes + a.Workers + a.Spare; len(free) < needed {
		return fmt.Errorf("the cluster %s needs %d hosts, and %d of that kind are free; see: %s", a.Name, needed, len(free), e.Lab.Command("status"))
	}
	return e.checkAbsent(ctx, objects, "cluster")
}

func (a Cluster) Run(ctx context.Context, e *Env) error {
	objects, _, err := a.manifest(ctx, e)
	if err != nil {
		return err
	}
	// Remediation may put any host into maintenance.
	if err := e.noteMaintenance(ctx); err != nil {
		return err
	}
	mapOf[clusters](&e.state)[a.Name] = &cluster{objects: objects, bootIDs: map[string]string{}, rebooted: map[string]bool{}}
	return e.applyCopies(ctx, objects)
}

// api returns a client for one of the scenario's clusters, once Cluster API has made its kubeconfig.
func (e *Env) api(ctx context.Context, name string) (*workload.Cluster, error) {
	c := mapOf[clusters](&e.state)[name]
	if c.api != nil {
		return c.api, nil
	}
	kubeconfig, err := deploy.WorkloadKubeconfig(ctx, e.Lab.Kube, name)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster %s has no kubeconfig yet", name)
	} else if err != nil {
		return nil, err
	}
	api, err := workload.Connect(kubeconfig, e.Lab.Dial)
	if err == nil {
		c.api = api
	}
	return api, err
}

// clusterRemoval has room for the workers and then the control plane to ignore a shutdown.
const clusterRemoval = 10 * time.Minute

// removeClusters deletes each Cluster first, which takes its machines along in the right order.
func removeClusters(ctx context.Context, e *Env) (errs error) {
	if holder := *stateOf[movedTo](&e.state); holder.name != "" {
		return fmt.Errorf("the clusters are left, since %s manages them; when you have seen enough: %s", holder.name, e.Lab.Command("down"))
	}
	for _, c := range mapOf[clusters](&e.state) {
		for _, object := range c.objects {
			if err := e.removeWithin(ctx, object, clusterRemoval); err != nil {
				errs = errors.Join(errs, err)
				break
			}
		}
	}
	return errs
}
