package host_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

const (
	stepsPerRack       = 40
	minRacks, maxRacks = 12, 300
)

// The last name is spare, for a duplicate or for a host that is applied under another.
var rackHosts = []string{"h0", "h1", "h2"}

// TestOwnershipProperties lets an operator make mistakes at random, in a rack of fake
// BMCs on which the real commands run. The oracle knows which server is which, and
// judges each write to a BMC and each claim by that alone.
func TestOwnershipProperties(t *testing.T) {
	takeWalks(t, minRacks, maxRacks, rackGoals, walkRack)
}

// rack is a testEnv on one random walk, with servers behind its hosts.
type rack struct {
	*testEnv
	walkLog
	servers []*server
	// cables say which server answers at each address. Each has two.
	cables map[string]*server
	// accidents is the share of the product's writes after or at which something goes wrong.
	accidents float64
	backup    *backup
	// changes counts all that could wake a host. woken has the count at each host's
	// last pass, and probed what its last probe met. They save idle work.
	changes int
	woken   map[string]int
	probed  map[string]probed

	// claims has the claim of each host and machine, by UID.
	claims map[types.UID]*claim
	// releases has, by the UID of a host, the last claim that the product released there.
	// restoredDebts has those that still owed a power-off, by the UID that a restore gave the host.
	releases, restoredDebts map[types.UID]*claim
	// consents has the UIDs of the hosts that were given consent, and have begun no run since.
	consents map[types.UID]bool
	// reboots has the requests that may still give a restart.
	reboots map[string]reboot
	// working is the command that is running, and for which host.
	working     *command
	workingHost string
	// broken has the properties that were found not to hold, on whichever goroutine.
	broken []string
}

// newRack has servers, but no hosts or machines.
func newRack(t *testing.T, seed uint64, reached map[string]int) *rack {
	r := &rack{
		testEnv: newTestEnv(t, memory.New()), walkLog: newWalkLog(seed, reached),
		cables: map[string]*server{}, woken: map[string]int{}, probed: map[string]probed{},
		claims: map[types.UID]*claim{}, releases: map[types.UID]*claim{},
		restoredDebts: map[types.UID]*claim{}, consents: map[types.UID]bool{}, reboots: map[string]reboot{},
	}
	r.api.Fast, r.api.Admit, r.api.Changed = true, r.admit, r.checkChange
	r.addCluster()
	r.create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: bmcLogin, Annotations: map[string]string{
			infrav1.BMCAddressesAnnotation: "127.0.0.0/8", infrav1.BMCInsecureTransportAnnotation: "true",
		}},
		Data: map[string][]byte{"username": []byte(bmcLogin), "password": []byte(bmcLogin)},
	})
	r.addServers(makes[seed%uint64(len(makes))])
	return r
}

func walkRack(t *testing.T, seed uint64, reached map[string]int) {
	r, finished := newRack(t, seed, reached), false
	defer func() {
		if !finished {
			r.show(t, seed)
		}
	}()
	for i, name := range rackHosts[:2] {
		r.register(name, r.servers[i].addresses[0])
		r.addMachine(machineNames[i])
	}
	r.accidents = pick(r, 0, 0.03, 0.1)

	// Each walk has its own few kinds of mistake. With all at once, no run would get far.
	deck := slices.Clone(routine)
	for range 5 {
		deck = append(deck, pick(r, mistakes...))
	}
	for range stepsPerRack {
		for range pick(r, 0, 1, 2, 4, 8) {
			r.round(pick(r, 0.5, 1))
		}
		pick(r, deck...)(r)
		r.changes++
	}
	r.windDown()
	finished = true
}

// round gives the product and the servers a turn, of whose parts each has a chance to happen.
func (r *rack) round(chance float64) {
	for _, name := range rackHosts {
		if cmd := r.pool.commands[name]; r.woken[name] != r.changes || cmd != nil && cmd.done {
			r.woken[name] = r.changes
			r.pass(r.hosts, name)
		}
		for _, part := range []func(string){r.probe, r.runCommand, r.callBack} {
			if r.chance(chance) {
				part(name)
			}
		}
	}
	for _, name := range machineNames {
		if r.chance(chance) {
			r.pass(r.machines, name)
		}
	}
	require.Empty(r.t, r.broken)
	// Retries wait for random parts of a second, which must not add up.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(2 * time.Second)))
}

func (r *rack) pass(controller *memory.Manager, name string) {
	if err := r.reconcile(controller, name); err != nil {
		require.ErrorIs(r.t, err, memory.ErrOutage)
	}
}

func (r *rack) admit(request memory.Request) memory.Fate {
	if request.Actor == user || !request.Writes() || !r.chance(r.accidents) {
		return memory.Served
	}
	r.logf("  %s has trouble with its %s of %s %s", request.Actor, request.Verb, request.Kind, request.Name)
	r.changes++
	return pick(r, memory.Refused, memory.Unanswered)
}

// callBack is the inspector of a server that the host's claim has started.
func (r *rack) callBack(name string) {
	h := r.host(name)
	if h == nil {
		return
	}
	c := r.claims[h.UID]
	switch {
	case c == nil || c.server.startedBy != c || !c.server.PoweredOn():
	case stageOf(h) == inspecting && h.Status.InspectionPhase != infrav1.InspectionPhaseComplete:
		r.post(wire.RouteInspection, name, fmt.Sprintf(`{"nics":[{"macAddress":%q}],"disks":[{"name":"vda","sizeGB":100}]}`, c.server.mac))
	case stageOf(h) == deploying:
		c.installed = true
		r.post(wire.RouteProvisioned, name, "")
	}
}

// windDown deletes every machine while the rack is as the walk left it, and then fixes
// all. After that no server may be left running that a release should have powered off.
func (r *rack) windDown() {
	r.logf("all machines are deleted")
	r.accidents = 0
	for _, name := range machineNames {
		r.deleteMachine(name)
	}
	settle := func() {
		for range 2 {
			for range 4 {
				r.round(1)
			}
			r.wait()
		}
	}
	settle()
	r.logf("all is well from now on")
	for _, s := range r.servers {
		r.fix(s)
	}
	for _, name := range rackHosts {
		if h := r.host(name); h != nil && h.Spec.ConsumerRef != nil {
			r.freeByHand(name)
		} else if h != nil && r.releases[h.UID] != nil {
			r.setAddress(name, r.releases[h.UID].server.addresses[0])
		}
	}
	settle()
	for _, name := range machineNames {
		require.Nil(r.t, r.machine(name), "%s is stuck", name)
	}
	r.checkDebts()
	require.Empty(r.t, r.broken)
}
