package remediation

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// pass is one look at a Machine. Any other of its objects may be nil.
type pass struct {
	*reconciler
	owner       *clusterv1.Machine
	cluster     *clusterv1.Cluster
	remediation *infrav1.Beskar7Remediation
	machine     *infrav1.Beskar7Machine
	// host is nil unless the machine is provisioned on it.
	host *infrav1.PhysicalHost
}

// get returns nil for an object that does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	obj := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

// read returns nil if there is no such Machine in this shard.
func (r *reconciler) read(ctx context.Context, key client.ObjectKey) (_ *pass, err error) {
	p := &pass{reconciler: r}
	if p.owner, err = get[clusterv1.Machine](ctx, r.live, key.Namespace, key.Name); p.owner == nil {
		return nil, err
	}
	if ref := p.owner.Spec.InfrastructureRef; ref.APIGroup == infrav1.GroupVersion.Group && ref.Kind == infrav1.Beskar7MachineKind {
		if p.machine, err = get[infrav1.Beskar7Machine](ctx, r.live, key.Namespace, ref.Name); err != nil {
			return nil, err
		}
	}
	if p.machine != nil && !r.Shard.Serves(p.machine) || p.machine == nil && !r.Shard.Serves(p.owner) {
		return nil, nil
	}
	if p.cluster, err = get[clusterv1.Cluster](ctx, r.live, key.Namespace, p.owner.Spec.ClusterName); err != nil {
		return nil, err
	}
	if p.host, err = p.provisionedHost(ctx); err != nil {
		return nil, err
	}
	// This is read last. Cluster API deletes it before it marks the Machine as healthy.
	if p.remediation, err = get[infrav1.Beskar7Remediation](ctx, r.live, key.Namespace, key.Name); p.remediation == nil {
		return p, err
	}
	// One that an earlier Machine of this name has left is garbage.
	if ref := ownerMachine(p.remediation); !p.remediation.DeletionTimestamp.IsZero() || ref != nil && ref.UID != p.owner.UID {
		p.remediation = nil
	}
	return p, nil
}

func (p *pass) provisionedHost(ctx context.Context) (*infrav1.PhysicalHost, error) {
	if p.machine == nil {
		return nil, nil
	}
	name, ours := strings.CutPrefix(p.machine.Spec.ProviderID, wire.ProviderID(p.machine.Namespace, ""))
	if !ours || name == "" || strings.ContainsAny(name, "/%") {
		return nil, nil
	}
	host, err := get[infrav1.PhysicalHost](ctx, p.live, p.machine.Namespace, name)
	if host == nil || !ownership.Holds(p.machine, host) {
		return nil, err
	}
	return host, nil
}

func ownerMachine(obj metav1.Object) *metav1.OwnerReference {
	for _, ref := range obj.GetOwnerReferences() {
		if ref.Kind == "Machine" && strings.HasPrefix(ref.APIVersion, clusterv1.GroupVersion.Group+"/") {
			return &ref
		}
	}
	return nil
}

// paused counts a missing Cluster too, as it is at the end of a move.
func (p *pass) paused() bool {
	return p.cluster == nil || annotations.IsPaused(p.cluster, p.owner) || annotations.HasPaused(p.cluster) ||
		p.remediation != nil && annotations.HasPaused(p.remediation) ||
		p.machine != nil && annotations.HasPaused(p.machine) ||
		p.host != nil && annotations.HasPaused(p.host)
}
