package placement

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Reservation keeps a released host, and its data disks, for the next machine of a group.
//
// It stays on the host through that machine's claim, so a machine that fails or vanishes
// before it has a node does not lose the host.
type Reservation struct {
	For Group `json:"for"`
	// Cluster names the group's. ClusterUID tells it from a later one of that name.
	Cluster    string    `json:"cluster"`
	ClusterUID types.UID `json:"clusterUID,omitempty"`
	// Host is the UID of the host at its release. One with another has been moved or restored.
	Host types.UID `json:"host"`
	// Erase is the host's cleaning mode at the release, if that would have taken the data disks.
	Erase infrav1.CleaningMode `json:"erase,omitempty"`
}

// ReservationOf returns the record on a host, claimed or not, or nil.
func ReservationOf(host *infrav1.PhysicalHost) *Reservation {
	text, found := host.Annotations[infrav1.NodeReuseAnnotation]
	if !found {
		return nil
	}
	reservation := &Reservation{}
	if json.Unmarshal([]byte(text), reservation) != nil {
		return nil
	}
	return reservation
}

// Reserved returns the reservation of a free host, or nil.
func Reserved(host *infrav1.PhysicalHost) *Reservation {
	if host.Spec.ConsumerRef != nil {
		return nil
	}
	return ReservationOf(host)
}

// Store puts the reservation on a host in memory, or for nil removes it.
func (r *Reservation) Store(host *infrav1.PhysicalHost) {
	if r == nil {
		delete(host.Annotations, infrav1.NodeReuseAnnotation)
		return
	}
	text, _ := json.Marshal(r) // It holds only texts.
	metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.NodeReuseAnnotation, string(text))
}

// BelongsTo reports whether the data on the host are those of cluster, which may be nil.
// A move or a restore changes every UID, so only the name counts then.
func (r *Reservation) BelongsTo(cluster *clusterv1.Cluster, host *infrav1.PhysicalHost) bool {
	return cluster != nil && cluster.Name == r.Cluster && (cluster.UID == r.ClusterUID || host.UID != r.Host)
}

// Bars says why a machine of a cluster's group may not have the host, or is empty. The text follows the host's name.
func (r *Reservation) Bars(host *infrav1.PhysicalHost, cluster *clusterv1.Cluster, group Group) string {
	if r == nil || r.For == group && r.BelongsTo(cluster, host) {
		return ""
	}
	why := "is reserved for the next machine of " + r.For.String()
	if r.For == group {
		why += " of another cluster"
	}
	return why
}
