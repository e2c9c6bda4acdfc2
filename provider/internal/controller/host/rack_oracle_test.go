package host_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

// The oracle of a rack reads no pin and no record of a release. It keeps its own.

const (
	wrongServerSpared = "a command is stopped at another server than its own"
	runningSpared     = "a command is stopped at a running server that nobody gave up"
	consentUsed       = "a running server is written to by consent"
	releaseUsed       = "a running server is written to because we released it"
	twinHeldBack      = "a host is held back because its server is in use"
	namesakeWaits     = "a namesake waits while a host has the claim of the last machine of its name"
	nodeAdopted       = "a restored machine adopts its node"
	claimResumed      = "a restored machine goes on with its claim"
	debtPaid          = "an owed power-off is paid"
	nodeRebooted      = "a node is rebooted on request"
	debtRestored      = "a host that owed a power-off is restored, and finds that server running"
)

var rackGoals = []string{
	wrongServerSpared, runningSpared, consentUsed, releaseUsed, twinHeldBack, namesakeWaits, nodeAdopted, claimResumed, debtPaid, debtRestored,
	nodeRebooted,
}

// claim is what a machine, and any restored copy of it, has claimed.
type claim struct {
	server  *server
	machine string
	// installed means that its inspector has written the image.
	installed, restored bool
	// Once it is released: mayOwe unless that was by force, and owes while its server has been running since.
	mayOwe, owes bool
}

// reboot is a request, with the host and the claim that it was made of.
type reboot struct {
	host  types.UID
	claim *claim
	sent  bool
}

func (r *rack) expect(holds bool, format string, args ...any) {
	if !holds {
		r.broken = append(r.broken, fmt.Sprintf(format, args...))
		r.logf("BROKEN: "+format, args...)
	}
}

// workingFor returns the claim for which the running command was made, or nil if it pays a debt.
func (r *rack) workingFor() *claim {
	if strings.HasPrefix(r.working.ID, "owed-power-off/") {
		return nil
	}
	if strings.HasPrefix(r.working.ID, "reboot/") {
		return r.claims[r.host(r.workingHost).UID]
	}
	c := r.claims[types.UID(r.working.ID[strings.LastIndexByte(r.working.ID, '/')+1:])]
	r.expect(c != nil, "%s is for a machine that has claimed nothing", r.working.ID)
	return c
}

// checkWrite is called as a write arrives at a server.
func (r *rack) checkWrite(s *server) {
	h, c := r.host(r.workingHost), r.workingFor()
	last := r.releases[h.UID]
	released := last != nil && last.server == s && (s.startedBy == last || s.startedBy == nil)
	if c == nil {
		r.expect(released && last.mayOwe, "%s owes %s no power-off", h.Name, s.name)
		return
	}
	r.expect(c.server == s, "%s is written to for %s, which claimed %s", s.name, c.machine, c.server.name)
	for _, name := range machineNames {
		if m := r.machine(name); m != nil && m.Spec.ProviderID != "" && m.DeletionTimestamp == nil && r.claims[m.UID] != c {
			r.expect(r.claims[m.UID].server != s, "%s is written to for %s, and has the node of %s", s.name, c.machine, name)
		}
	}
	switch {
	case !s.PoweredOn() || s.startedBy == c:
	case released:
		r.reach(releaseUsed)
	case r.consents[h.UID]:
		r.reach(consentUsed)
	default:
		r.expect(false, "%s is running, and is written to for %s although nobody gave it up", s.name, c.machine)
	}
}

// checkReset is called as a reset arrives at a server.
func (r *rack) checkReset(s *server, body string) {
	h := r.host(r.workingHost)
	if !strings.HasPrefix(r.working.ID, "reboot/") {
		r.expect(!strings.Contains(body, "Restart"), "%s is restarted by %s", s.name, r.working.ID)
		return
	}
	asked := r.reboots[h.RebootRequest()]
	r.expect(asked.host == h.UID && asked.claim == r.claims[h.UID] && asked.claim.installed, "%s is rebooted for a request that was not made of its node", s.name)
	r.expect(!asked.sent, "%s is rebooted twice for %s", s.name, h.RebootRequest())
	r.expect(h.RebootMode() == infrav1.RebootHard || !strings.Contains(body, "Force"), "%s is forced by a graceful request", s.name)
	asked.sent = true
	r.reboots[h.RebootRequest()] = asked
	r.reach(nodeRebooted)
}

// noteWrite settles the debts to a server that has gone off.
func (r *rack) noteWrite(s *server) {
	if c := s.startedBy; c != nil && c.owes && !s.PoweredOn() {
		c.owes = false
		if r.working != nil && r.workingFor() == nil {
			r.reach(debtPaid)
		}
	}
}

func (r *rack) noteOutcome(err error) {
	for text, goal := range map[string]string{"Nothing is written to it": wrongServerSpared, "nobody has given up": runningSpared} {
		if err != nil && strings.Contains(err.Error(), text) {
			r.reach(goal)
		}
	}
}

func (r *rack) noteRestored(obj client.Object, oldUID types.UID) {
	if last := r.releases[oldUID]; last != nil && last.owes {
		r.restoredDebts[obj.GetUID()] = last
	}
	r.consents[obj.GetUID()] = obj.GetAnnotations()[infrav1.AllowPowerOffAnnotation] != ""
	c := r.backup.claims[oldUID]
	if c == nil {
		return
	}
	r.claims[obj.GetUID()], c.restored, c.owes = c, true, false
	// Nothing could tell such a machine that its server has had other nodes since.
	if m, ok := obj.(*infrav1.Beskar7Machine); ok && m.Spec.ProviderID != "" {
		c.server.startedBy = c
	}
}

func (r *rack) checkChange(request memory.Request, old, now client.Object) {
	r.changes++
	switch now := now.(type) {
	case *infrav1.PhysicalHost:
		if old != nil {
			r.checkHost(request, old.(*infrav1.PhysicalHost), now)
		}
	case *infrav1.Beskar7Machine:
		if old != nil && request.Actor != user {
			r.checkMachine(now)
		}
	case *corev1.Secret:
		// A boot issues credentials just before it powers the server on.
		if r.working != nil && r.workingFor() != nil {
			c := r.workingFor()
			c.server.startedBy = c
			if c.restored {
				r.reach(claimResumed)
			}
		}
	}
}

func (r *rack) checkHost(request memory.Request, old, now *infrav1.PhysicalHost) {
	if owed := r.restoredDebts[now.UID]; owed != nil && now.Status.ObservedPowerState == "On" && slices.Contains(now.Status.HardwareDetails.MACAddresses, owed.server.mac) {
		r.reach(debtRestored)
	}
	if old.Status.State != now.Status.State {
		r.logf("%s is %s", now.Name, now.Status.State)
		if now.Status.State == infrav1.StateInspecting {
			delete(r.consents, now.UID)
		}
	}
	if c := meta.FindStatusCondition(now.Status.Conditions, infrav1.ServerIdentifiedCondition); c != nil && c.Reason == infrav1.DuplicateHostReason {
		r.reach(twinHeldBack)
	}
	switch c := r.claims[now.UID]; {
	case old.Spec.ConsumerRef == nil && now.Spec.ConsumerRef != nil:
		r.checkClaim(now)
	case old.Spec.ConsumerRef != nil && now.Spec.ConsumerRef == nil:
		delete(r.claims, now.UID)
		if request.Actor != user {
			r.noteRelease(now, c)
		}
	}
}

// checkClaim takes a claim to be for the server that the host's status shows.
func (r *rack) checkClaim(h *infrav1.PhysicalHost) {
	s := r.servers[slices.IndexFunc(r.servers, func(s *server) bool { return slices.Contains(h.Status.HardwareDetails.MACAddresses, s.mac) })]
	r.logf("%s claims %s, which is %s", h.ConsumerName(), h.Name, s.name)
	for _, name := range rackHosts {
		if other := r.host(name); other != nil && r.claims[other.UID] != nil {
			r.expect(r.claims[other.UID].server != s, "%s and %s are both in use, and both are %s", h.Name, name, s.name)
		}
	}
	// A machine whose host was freed by hand may come back to its own server.
	c := r.claims[h.Spec.ConsumerRef.UID]
	if c == nil || c.server != s {
		c = &claim{server: s, machine: h.ConsumerName()}
	}
	r.claims[h.UID], r.claims[h.Spec.ConsumerRef.UID] = c, c
}

func (r *rack) noteRelease(h *infrav1.PhysicalHost, c *claim) {
	r.logf("%s is released from %s", h.Name, c.machine)
	if c.server.startedBy != c {
		return
	}
	m := r.machine(c.machine)
	c.mayOwe = m == nil || m.Annotations[infrav1.ForceReleaseAnnotation] == ""
	c.owes = c.mayOwe && c.server.PoweredOn()
	r.releases[h.UID] = c
}

func (r *rack) checkMachine(m *infrav1.Beskar7Machine) {
	c := r.claims[m.UID]
	if c == nil {
		r.expect(!meta.IsStatusConditionTrue(m.Status.Conditions, infrav1.PhysicalHostAssociatedCondition), "%s has a host that it never claimed", m.Name)
		if slices.ContainsFunc(rackHosts, func(name string) bool { return r.host(name) != nil && r.host(name).ConsumerName() == m.Name }) {
			r.reach(namesakeWaits)
		}
	}
	if m.Spec.ProviderID != "" || m.Status.Phase == infrav1.PhaseProvisioned {
		r.expect(c != nil && c.installed, "%s is provisioned, with nothing installed for it", m.Name)
		if c != nil && c.restored && m.Status.Phase == infrav1.PhaseProvisioned {
			r.reach(nodeAdopted)
		}
	}
}

// checkDebts is for a rack in which all has been well for a while.
func (r *rack) checkDebts() {
	for _, name := range rackHosts {
		if h := r.host(name); h != nil {
			c := r.releases[h.UID]
			r.expect(c == nil || !c.owes || c.server.startedBy != c, "%s never paid the power-off that it owes", name)
		}
	}
}
