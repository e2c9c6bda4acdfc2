package host_test

import (
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func anyHost(do func(*rack, string)) func(*rack) {
	return func(r *rack) {
		if name := pick(r, rackHosts...); r.host(name) != nil {
			do(r, name)
		}
	}
}

func anyMachine(do func(*rack, string)) func(*rack) {
	return func(r *rack) { do(r, pick(r, machineNames...)) }
}

// routine is what happens on every walk.
var routine = []func(*rack){
	anyMachine((*rack).addMachine), anyMachine((*rack).addMachine), anyMachine((*rack).addMachine),
	anyMachine((*rack).deleteMachine), anyMachine((*rack).deleteMachine),
	anyHost((*rack).consent),
	anyHost(func(r *rack, name string) {
		r.askReboot(name, infrav1.Reboot{Request: fmt.Sprint("r", len(r.log)), Mode: pick(r, infrav1.RebootGraceful, infrav1.RebootHard)})
	}),
	(*rack).wait,
	func(r *rack) { r.fix(pick(r, r.servers...)) },
}

var mistakes = []func(*rack){
	anyHost(func(r *rack, name string) { r.setAddress(name, r.anyAddress()) }),
	anyHost((*rack).swapAddresses),
	anyHost((*rack).replaceHost),
	anyHost((*rack).freeByHand),
	anyMachine((*rack).dropFinalizer),
	anyMachine((*rack).forceRelease),
	(*rack).swapCables,
	(*rack).addDuplicate,
	(*rack).backUpOrRestore,
	(*rack).restoreMidClaim,
	anyMachine((*rack).releaseInOutage),
	func(r *rack) { r.breakBMC(pick(r, r.servers...)) },
	(*rack).switchPower,
	func(r *rack) { r.logf("the manager restarts"); r.restart() },
}

func (r *rack) wait() {
	r.logf("three minutes pass")
	time.Sleep(3 * time.Minute)
	r.changes++
}

func (r *rack) anyAddress() string { return pick(r, pick(r, r.servers...).addresses...) }

func (r *rack) register(name, address string) {
	r.logf("%s is registered at %s", name, address)
	h := fixture.Host(ns, name)
	h.Spec.RedfishConnection = infrav1.RedfishConnection{Address: address, CredentialsSecretRef: bmcLogin}
	r.create(h)
}

func (r *rack) addDuplicate() {
	for _, name := range rackHosts {
		if r.host(name) == nil {
			r.register(name, r.anyAddress())
			return
		}
	}
}

func (r *rack) setAddress(name, address string) {
	r.logf("%s gets the address %s", name, address)
	edit(r.testEnv, r.host(name), func(h *infrav1.PhysicalHost) { h.Spec.RedfishConnection.Address = address })
}

func (r *rack) swapAddresses(name string) {
	if h, other := r.host(name), r.host(pick(r, rackHosts...)); other != nil {
		r.setAddress(name, other.Spec.RedfishConnection.Address)
		r.setAddress(other.Name, h.Spec.RedfishConnection.Address)
	}
}

// swapCables changes where two addresses lead, which no object shows.
func (r *rack) swapCables() {
	a, b := pick(r, r.servers...).addresses[0], pick(r, r.servers...).addresses[0]
	r.cables[a], r.cables[b] = r.cables[b], r.cables[a]
	r.logf("%s now leads to %s, and %s to %s", a, r.cables[a].name, b, r.cables[b].name)
}

func (r *rack) breakBMC(s *server) {
	r.logf("the BMC of %s is down", s.name)
	s.SetFault(fakebmc.Status(http.StatusServiceUnavailable))
	s.down = true
}

// releaseInOutage and restoreMidClaim are sequences that chance alone would seldom find.
func (r *rack) releaseInOutage(name string) {
	m := r.machine(name)
	if m == nil || r.claims[m.UID] == nil {
		return
	}
	s := r.claims[m.UID].server
	r.breakBMC(s)
	r.deleteMachine(name)
	r.round(1)
	r.wait()
	r.round(1)
	r.round(1)
	if r.chance(0.3) {
		r.backUp()
		r.restore()
	} else if r.chance(0.5) {
		return
	}
	r.fix(s)
	for range 3 {
		r.round(1)
	}
}

func (r *rack) restoreMidClaim() {
	r.addMachine(pick(r, machineNames...))
	r.round(1)
	r.backUp()
	r.restore()
}

func (r *rack) switchPower() {
	s := pick(r, r.servers...)
	r.logf("somebody switches %s, which was on: %t", s.name, s.PoweredOn())
	if s.PoweredOn() {
		s.CutPower()
		r.noteWrite(s)
	} else {
		s.PowerOn()
	}
}

func (r *rack) consent(name string) {
	r.logf("%s gets consent", name)
	r.annotate(name, infrav1.AllowPowerOffAnnotation, "true")
	r.consents[r.host(name).UID] = true
}

func (r *rack) askReboot(name string, asked infrav1.Reboot) {
	r.logf("%s is asked for the reboot %v", name, asked)
	h := r.host(name)
	if _, known := r.reboots[asked.Request]; !known {
		r.reboots[asked.Request] = reboot{host: h.UID, claim: r.claims[h.UID]}
	}
	edit(r.testEnv, h, func(h *infrav1.PhysicalHost) { h.Spec.Reboot = &asked })
}

func (r *rack) freeByHand(name string) {
	r.logf("%s is freed by hand", name)
	edit(r.testEnv, r.host(name), func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef = nil })
}

// purge removes an object at once, as if its finalizer had been removed by hand.
func (r *rack) purge(obj client.Object) {
	edit(r.testEnv, obj, func(obj client.Object) { obj.SetFinalizers(nil) })
	if obj.GetDeletionTimestamp() == nil {
		r.delete(obj)
	}
}

// purgeHost does the garbage collector's work too.
func (r *rack) purgeHost(name string) {
	r.purge(r.host(name))
	if secret := r.secret(name); secret != nil {
		r.delete(secret)
	}
	if report := r.configMap(name); report != nil {
		r.delete(report)
	}
}

// replaceHost deletes a host and applies its first manifest, perhaps under another name.
func (r *rack) replaceHost(name string) {
	r.logf("%s is deleted", name)
	address := r.host(name).Spec.RedfishConnection.Address
	r.purgeHost(name)
	if other := pick(r, rackHosts...); r.host(other) == nil {
		name = other
	}
	r.register(name, address)
}

func (r *rack) addMachine(name string) {
	if r.machine(name) == nil {
		r.create(newMachine(name))
		r.logf("%s is created as %s", name, r.machine(name).UID)
	}
}

func (r *rack) deleteMachine(name string) {
	if m := r.machine(name); m != nil {
		r.logf("%s is deleted", name)
		r.delete(m)
	}
}

func (r *rack) forceRelease(name string) {
	if m := r.machine(name); m != nil {
		r.logf("%s is to be released by force", name)
		edit(r.testEnv, m, func(m *infrav1.Beskar7Machine) {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, infrav1.ForceReleaseAnnotation, "true")
		})
		r.deleteMachine(name)
	}
}

// dropFinalizer is often followed at once by a namesake, as in kubectl replace --force.
func (r *rack) dropFinalizer(name string) {
	if m := r.machine(name); m != nil {
		r.logf("%s is deleted, and its finalizer removed by hand", name)
		r.purge(m)
		if r.chance(0.7) {
			r.addMachine(name)
		}
	}
}

// backup has hosts and machines, and what the oracle knew of their claims.
type backup struct {
	objects []client.Object
	claims  map[types.UID]*claim
}

func (r *rack) backUpOrRestore() {
	if r.backup == nil {
		r.backUp()
		if r.chance(0.7) {
			return
		}
	}
	r.restore()
}

func (r *rack) backUp() {
	r.logf("a backup is taken")
	r.backup = &backup{claims: map[types.UID]*claim{}}
	for i := range rackHosts {
		if h := r.host(rackHosts[i]); h != nil {
			h = h.DeepCopy()
			h.Status = infrav1.PhysicalHostStatus{}
			r.backup.objects = append(r.backup.objects, h)
		}
		if m := r.machine(machineNames[i]); m != nil && m.DeletionTimestamp == nil {
			m = m.DeepCopy()
			m.Status = infrav1.Beskar7MachineStatus{}
			r.backup.objects = append(r.backup.objects, m)
		}
	}
	for _, obj := range r.backup.objects {
		r.backup.claims[obj.GetUID()] = r.claims[obj.GetUID()]
	}
}

// restore brings the backup to a new cluster: with new UIDs, no status and no token Secrets.
func (r *rack) restore() {
	r.logf("the backup is restored")
	for i := range rackHosts {
		if r.host(rackHosts[i]) != nil {
			r.purgeHost(rackHosts[i])
		}
		if m := r.machine(machineNames[i]); m != nil {
			r.purge(m)
		}
	}
	r.restart()
	for _, s := range r.servers {
		s.startedBy = nil
	}
	for _, obj := range r.backup.objects {
		oldUID := obj.GetUID()
		r.create(obj)
		r.noteRestored(obj, oldUID)
	}
	r.backup = nil
}
