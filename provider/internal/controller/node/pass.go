package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// errOvertaken leaves a machine to the next pass, because what this one has read is out of date.
var errOvertaken = errors.New("the machine or its Node has changed")

// pass is one reconcile of one Cluster.
type pass struct {
	*reconciler
	cluster *clusterv1.Cluster
	infra   *infrav1.Beskar7Cluster
	members []member

	// workload is opened for the first machine that needs it.
	workload *workload
	// down spares the other machines the wait for a cluster that has given no answer.
	down error
}

// run brings each machine's condition up to date, and reports whether any Machine lacks its Node.
func (p *pass) run(ctx context.Context, optedIn bool) (waiting bool, err error) {
	defer func() { p.workload.close() }()
	for _, m := range p.members {
		if m.machine == nil || !p.Shard.Serves(m.machine) || paused(p.cluster, m.owner, m.machine) {
			continue
		}
		switch {
		case !optedIn:
			err = cmp.Or(err, p.show(ctx, m, nil))
		case !m.provisioned():
		case m.owner.Status.NodeRef.IsDefined():
			err = cmp.Or(err, p.show(ctx, m, isSet(m.owner.Status.NodeRef.Name)))
		default:
			waiting, err = true, cmp.Or(err, p.attend(ctx, m))
		}
	}
	return waiting, err
}

func (p *pass) attend(ctx context.Context, m member) error {
	condition, err := p.setProviderID(ctx, m)
	if fault, ok := errors.AsType[*unreachable](err); ok {
		if !fault.answered {
			p.down = fault
		}
		condition = notSet(infrav1.WorkloadClusterUnreachableReason, "%s", fault.message)
	} else if errors.Is(err, errOvertaken) {
		return nil
	} else if err != nil {
		return err
	}
	return p.show(ctx, m, condition)
}

func (p *pass) setProviderID(ctx context.Context, m member) (*metav1.Condition, error) {
	if p.workload == nil && p.down == nil {
		p.workload, p.down = openWorkload(ctx, p.live, client.ObjectKeyFromObject(p.cluster))
	}
	if p.down != nil {
		return nil, p.down
	}
	id := m.machine.Spec.ProviderID
	nodes, err := p.workload.find(ctx, m.names())
	if err != nil {
		return nil, err
	}
	// Cluster API would match the Machine with neither of two Nodes that have its ID.
	if i := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Spec.ProviderID == id }); i >= 0 {
		return isSet(nodes[i].Name), nil
	}
	var objections []string
	for _, node := range nodes {
		if why := m.whyNotOwn(node, p.members); why != "" {
			objections = append(objections, "Node "+node.Name+" "+why)
			continue
		}
		if err := p.confirm(ctx, m); err != nil {
			return nil, err
		}
		if err := p.workload.setProviderID(ctx, node, id); err != nil {
			return nil, err
		}
		ctrl.LoggerFrom(ctx).Info("Set a Node's provider ID", "node", node.Name, "providerID", id)
		return isSet(node.Name), nil
	}
	if len(objections) > 0 {
		return notSet(infrav1.NodeProviderIDMismatchReason, "No Node is given %s: %s. Give this machine's Node a name of its own "+
			"and no other provider ID in the bootstrap data, and delete a Node that is left over", id, strings.Join(objections, "; ")), nil
	}
	return notSet(infrav1.NodeNotFoundReason, "The cluster has no Node named %s. If this lasts, check the server's console, "+
		"and the name that the bootstrap data give the Node", strings.Join(m.names(), " or ")), nil
}

// confirm asks the API server whether the write is still wanted. A provider ID cannot be
// taken back, and the calls before it may have taken long.
func (p *pass) confirm(ctx context.Context, m member) error {
	cluster, infra := &clusterv1.Cluster{}, &infrav1.Beskar7Cluster{}
	now := member{owner: &clusterv1.Machine{}, machine: &infrav1.Beskar7Machine{}, host: m.host}
	for known, latest := range map[client.Object]client.Object{p.cluster: cluster, p.infra: infra, m.owner: now.owner, m.machine: now.machine} {
		if err := p.live.Get(ctx, client.ObjectKeyFromObject(known), latest); apierrors.IsNotFound(err) {
			return errOvertaken
		} else if err != nil {
			return err
		}
	}
	if !infra.Spec.SetNodeProviderID || paused(cluster, infra, now.owner, now.machine) || !now.provisioned() || now.owner.Status.NodeRef.IsDefined() {
		return errOvertaken
	}
	return nil
}

func isSet(node string) *metav1.Condition {
	return &metav1.Condition{Status: metav1.ConditionTrue, Reason: infrav1.NodeProviderIDSetReason, Message: "Node " + node + " has the machine's provider ID"}
}

func notSet(reason, format string, args ...any) *metav1.Condition {
	return &metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// show stores the machine's condition, or removes it if that is nil. The lock keeps the machine controller's conditions.
func (p *pass) show(ctx context.Context, m member, condition *metav1.Condition) error {
	conditions := slices.Clone(m.machine.Status.Conditions)
	if condition == nil {
		meta.RemoveStatusCondition(&conditions, infrav1.NodeProviderIDReadyCondition)
	} else {
		condition.Type, condition.ObservedGeneration = infrav1.NodeProviderIDReadyCondition, m.machine.Generation
		meta.SetStatusCondition(&conditions, *condition)
	}
	if equality.Semantic.DeepEqual(conditions, m.machine.Status.Conditions) {
		return nil
	}
	machine := m.machine.DeepCopy()
	machine.Status.Conditions = conditions
	return client.IgnoreNotFound(p.client.Status().Patch(ctx, machine, client.MergeFromWithOptions(m.machine, client.MergeFromWithOptimisticLock{})))
}
