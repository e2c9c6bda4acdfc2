// Package ownership answers the two questions that come before every write to a
// BMC: is this the server that we mean, and has someone given it up?
//
// What it knows is in annotations, which a move and a restore keep, and status does not.
package ownership

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Pin says which server a claim is for. The host and its machine each have a
// copy, since either may be deleted and applied again without it.
type Pin struct {
	identity.Identity

	// Machine is the UID of the machine that made the claim, if that is known.
	Machine types.UID `json:"machine,omitempty"`
	// Renewed is when an operator last had the host pinned again.
	Renewed time.Time `json:"renewed,omitzero"`
}

// read returns the JSON in an annotation, or nil if there is none that can be read.
func read[T any](obj metav1.Object, key string) *T {
	text := obj.GetAnnotations()[key]
	if text == "" {
		// Each claim asks this of every free host, so nothing is allocated for it.
		return nil
	}
	value := new(T)
	if json.Unmarshal([]byte(text), value) != nil {
		return nil
	}
	return value
}

func write(obj *metav1.ObjectMeta, key string, value any) {
	text, _ := json.Marshal(value) // The values hold only texts and times.
	metav1.SetMetaDataAnnotation(obj, key, string(text))
}

// isSet reads an annotation that an operator has typed.
func isSet(host *infrav1.PhysicalHost, key string) bool {
	return strings.TrimSpace(host.Annotations[key]) == "true"
}

// StoredPin returns the pin on a host or a machine, or nil.
func StoredPin(obj metav1.Object) *Pin { return read[Pin](obj, infrav1.PinnedIdentityAnnotation) }

// Store puts the pin on a host or a machine, in memory.
func (p Pin) Store(obj *metav1.ObjectMeta) { write(obj, infrav1.PinnedIdentityAnnotation, p) }

// RepinAsked reports whether an operator says that the server at the host's address is the right one.
func RepinAsked(host *infrav1.PhysicalHost) bool { return isSet(host, infrav1.RepinAnnotation) }

// Repin pins host, in memory, to the server that was seen. Any release or owed
// power-off was for another server, and is dropped. An erase has to be asked for again.
func Repin(host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine, seen identity.Identity) {
	delete(host.Annotations, infrav1.RepinAnnotation)
	delete(host.Annotations, infrav1.ReleasedAnnotation)
	repinMedium(host, seen)
	if job := JobOf(host); job.Active() && job.Cleaning != "" {
		job.Hold("The host was pinned again before the erase had ended")
		StoreJob(host, job)
	} else if job.Active() {
		StoreJob(host, nil)
	}
	if host.Spec.ConsumerRef != nil {
		Pin{Identity: seen, Machine: PinOf(host, holder).Machine, Renewed: time.Now().UTC()}.Store(&host.ObjectMeta)
	}
}

// Observed returns the server that the host's status describes.
func Observed(host *infrav1.PhysicalHost) identity.Identity {
	return identity.FromBMC(host.Spec.RedfishConnection.Address, host.Status.HardwareDetails)
}

// PinOf returns the pin of a claimed host. holder is the machine that holds it, or nil.
//
// If the two copies name different servers, the host was applied again with
// another address, and the machine's wins unless the host's was renewed since.
// A claim with neither copy was not made by this manager, and is for the server in the status.
func PinOf(host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine) Pin {
	switch own, copied := StoredPin(host), copyOn(holder, host); {
	case copied != nil && (own == nil || !own.Renewed.After(copied.Renewed) && !extends(own.Identity, copied.Identity)):
		return *copied
	case own != nil:
		return *own
	}
	return Pin{Identity: claimedByStatus(host), Machine: host.Spec.ConsumerRef.UID}
}

// claimedByStatus returns the server of a claim that has no pin. Until then the status has
// followed the address, also to another server. A report that was accepted has not.
func claimedByStatus(host *infrav1.PhysicalHost) identity.Identity {
	observed, status := Observed(host), host.Status
	if status.InspectionReport == nil || !lifecycle.Written(&status) {
		return observed
	}
	reported := identity.FromReport(status.InspectionReport.Report)
	if !identity.FromOtherServer(observed, reported, identity.MAC(host.Spec.BootMACAddress), nil) {
		return observed
	}
	reported.Address = observed.Address
	return reported
}

// CanPin reports whether PinOf has anything to go by. An address whose BMC has
// never answered may be mistyped, and must not be pinned.
func CanPin(host *infrav1.PhysicalHost, holder *infrav1.Beskar7Machine) bool {
	return host.Status.ObservedPowerState != "" || StoredPin(host) != nil || copyOn(holder, host) != nil
}

func copyOn(holder *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) *Pin {
	if holder == nil || holder.Annotations[infrav1.ClaimedHostAnnotation] != host.Name {
		return nil
	}
	return StoredPin(holder)
}

// extends reports whether id equals earlier, except for kinds of value that earlier lacked.
func extends(id, earlier identity.Identity) bool {
	return id.Address == earlier.Address && earlier.Complete(id).Equal(id)
}
