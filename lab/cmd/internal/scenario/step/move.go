package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func init() {
	register(Kind{
		Name: "init", Required: []string{"cluster"},
		Doc:   "Installs Cluster API and the provider in a cluster, as `b7lab init` does, and waits until they run",
		parse: parseInit,
		undo:  noUndo, // The lab forgets the cluster when that is deleted.
	})
	register(Kind{
		Name: "move", Required: []string{"to"},
		Doc:   "Runs `clusterctl move` to a cluster that has had its `init`, or back to `mgmt`. Later steps read and change the objects there",
		parse: parseMove,
		undo:  undoFuncs{moveBack: moveToMgmt},
	})
}

const moveTimeout = 10 * time.Minute

// Init makes a workload cluster a management cluster.
type Init struct{ Cluster string }

// parsedMoves sums up the init and move steps so far.
type parsedMoves struct {
	// to are the clusters that can be moved to, and at the one that holds everything, if it is not mgmt.
	to map[string]bool
	at string
}

func parseInit(p *Parser, body yamlfile.Node, keys []string) Action {
	a, parsed := Init{p.cluster(body.Map(keys...).Need("cluster"))}, stateOf[parsedMoves](&p.state)
	if parsed.to != nil {
		body.Errorf("a lab has room for one cluster that manages itself; remove this step")
	}
	parsed.to = map[string]bool{a.Cluster: true, lab.MgmtCluster: true}
	return a
}

func (Init) Scope() Scope { return Scope{WholeLab: true} }

func (a Init) Run(ctx context.Context, e *Env) error {
	return e.Lab.Ask(ctx, control.Request{Op: control.Init, Cluster: a.Cluster}, nil)
}

// Move takes all of the lab's objects to another management cluster.
type Move struct{ To string }

// movedTo is the cluster that holds them, unless that is mgmt.
type movedTo struct {
	name string
	// halfway says that a move has failed. mgmt is the client to go back to.
	halfway bool
	mgmt    client.Client
}

func parseMove(p *Parser, body yamlfile.Node, keys []string) Action {
	to, parsed := body.Map(keys...).Need("to"), stateOf[parsedMoves](&p.state)
	if parsed.to == nil {
		to.Errorf("no cluster can be moved to; add an earlier step, such as init: {cluster: site}")
		return Move{}
	}
	a := Move{to.OneOf("cluster", slices.Sorted(maps.Keys(parsed.to)))}
	if a.To == cmp.Or(parsed.at, lab.MgmtCluster) {
		to.Errorf("%s holds everything at this point; remove this step", a.To)
	}
	parsed.at = a.To
	return a
}

func (Move) Scope() Scope { return Scope{Arbitrary: true} }

// preflight refuses to take the user's clusters into one that the clean-up deletes.
func (Move) preflight(ctx context.Context, e *Env) error {
	var all clusterv1.ClusterList
	err := e.Lab.Kube.List(ctx, &all, client.InNamespace(metav1.NamespaceDefault))
	if len(all.Items) > 0 {
		name := all.Items[0].Name
		return fmt.Errorf("the Cluster %s would be moved too; delete it with: %s", name, e.Lab.Kubectl("delete cluster", name))
	}
	return err
}

func (a Move) Run(ctx context.Context, e *Env) error {
	holder := stateOf[movedTo](&e.state)
	from, after, next := holder.name, movedTo{}, holder.mgmt
	if a.To != lab.MgmtCluster {
		api, err := e.api(ctx, a.To)
		if err != nil {
			return err
		}
		from, after = lab.MgmtCluster, movedTo{name: a.To, mgmt: e.Lab.Kube}
		if next, err = deploy.NewClient(api.Config); err != nil {
			return err
		}
	}
	if err := labclient.Await(ctx, moveTimeout, func() error { return e.checkMovable(ctx) }); err != nil {
		return err
	}
	holder.name, holder.halfway = cmp.Or(holder.name, a.To), true
	// Nothing undoes half a move, so it goes on after Ctrl-C.
	if err := (Exec{Args: []string{"sh", "-c", MoveCommand(from, a.To)}, Within: moveTimeout}).Run(context.WithoutCancel(ctx), e); err != nil {
		return err
	}
	*holder, e.Lab.Kube = after, next
	return nil
}

// checkMovable says why clusterctl would refuse.
func (e *Env) checkMovable(ctx context.Context) error {
	var machines clusterv1.MachineList
	err := e.Lab.Kube.List(ctx, &machines, client.InNamespace(metav1.NamespaceDefault))
	for _, machine := range machines.Items {
		if !machine.Status.NodeRef.IsDefined() || machine.DeletionTimestamp != nil {
			return fmt.Errorf("the Machine %s is %s, and clusterctl moves only those that have a Node", machine.Name, machine.Status.Phase)
		}
	}
	return err
}

// MoveCommand is the line for a shell under b7lab exec. The names are DNS labels, so they need no quoting.
func MoveCommand(from, to string) string {
	return "clusterctl move --kubeconfig-context " + from + ` --to-kubeconfig "$KUBECONFIG" --to-kubeconfig-context ` + to
}

func moveToMgmt(ctx context.Context, e *Env) error {
	switch holder := stateOf[movedTo](&e.state); {
	case holder.halfway:
		return errors.New("the move has not ended, so both clusters are left as they are")
	case holder.name != "":
		return Move{lab.MgmtCluster}.Run(ctx, e)
	}
	return nil
}
