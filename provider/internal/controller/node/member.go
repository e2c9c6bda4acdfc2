package node

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// member is a Machine of a cluster. Its objects are the cache's own, and must not be changed.
type member struct {
	owner *clusterv1.Machine
	// machine is nil for another provider's Machine, and host is nil unless the machine holds one.
	machine *infrav1.Beskar7Machine
	host    *infrav1.PhysicalHost
}

func (r *reconciler) membersOf(ctx context.Context, cluster *clusterv1.Cluster) ([]member, error) {
	var owners clusterv1.MachineList
	if err := r.client.List(ctx, &owners, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var members []member
	for i := range owners.Items {
		if m := (member{owner: &owners.Items[i]}); m.owner.Spec.ClusterName == cluster.Name {
			if err := m.load(ctx, r.client); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			members = append(members, m)
		}
	}
	return members, nil
}

func (m *member) load(ctx context.Context, cache client.Reader) error {
	ref, machine, host := m.owner.Spec.InfrastructureRef, &infrav1.Beskar7Machine{}, &infrav1.PhysicalHost{}
	if ref.APIGroup != infrav1.GroupVersion.Group || ref.Kind != infrav1.Beskar7MachineKind {
		return nil
	}
	if err := cache.Get(ctx, client.ObjectKey{Namespace: m.owner.Namespace, Name: ref.Name}, machine, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if m.machine = machine; machine.Status.Host == "" {
		return nil
	}
	err := cache.Get(ctx, client.ObjectKey{Namespace: m.owner.Namespace, Name: machine.Status.Host}, host, client.UnsafeDisableDeepCopy)
	if err == nil && host.ConsumerName() == machine.Name {
		m.host = host
	}
	return err
}

// provisioned reports whether the machine has installed an OS on its host, and is to keep it.
func (m member) provisioned() bool {
	return m.host != nil && m.machine.Status.Phase == infrav1.PhaseProvisioned &&
		m.machine.Spec.ProviderID == wire.ProviderID(m.host.Namespace, m.host.Name) &&
		m.machine.DeletionTimestamp.IsZero() && m.owner.DeletionTimestamp.IsZero()
}

// names returns those that the member's Node may have. The Machine's comes first: unlike
// the host's, it cannot be that of a Node which an earlier machine has left.
func (m member) names() []string {
	if m.owner.Status.NodeRef.IsDefined() {
		return []string{m.owner.Status.NodeRef.Name}
	}
	names := []string{m.owner.Name}
	if m.host != nil {
		for _, name := range []string{wire.HostName(m.host.Name), m.host.Name} {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// uuid returns the server's, or "". The inspector and the kubelet read it from the same
// file, while a BMC may give its bytes in another order.
func (m member) uuid() string {
	if m.host == nil || m.host.Status.InspectionReport == nil {
		return ""
	}
	return strings.ToLower(m.host.Status.InspectionReport.SystemUUID)
}

// whyNotOwn says why a Node that has one of the member's names, but not its provider
// ID, must not be given that. It returns "" if the Node is the member's.
func (m member) whyNotOwn(node *corev1.Node, members []member) string {
	own, reported := m.uuid(), strings.ToLower(node.Status.NodeInfo.SystemUUID)
	switch {
	case node.Spec.ProviderID != "":
		return fmt.Sprintf("has the provider ID %.200q, which cannot be changed", node.Spec.ProviderID)
	case own != "" && reported != "" && own != reported:
		return fmt.Sprintf("runs on the server with the UUID %.40q, and host %s has %s", reported, m.host.Name, own)
	}
	for _, other := range members {
		// Some makers give all their boards one UUID.
		proven := own != "" && own == reported && own != other.uuid() && !other.owner.Status.NodeRef.IsDefined()
		if other.owner.Name != m.owner.Name && slices.Contains(other.names(), node.Name) && !proven {
			return "may be that of Machine " + other.owner.Name
		}
	}
	return ""
}
