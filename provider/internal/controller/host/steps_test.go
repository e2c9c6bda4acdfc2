package host_test

import (
	"cmp"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

const pausedKey = clusterv1.PausedAnnotation

// step is something that can happen next. One that does not apply does nothing.
type step struct {
	weight int
	take   func(*world)
	// trouble varies in weight from walk to walk, and some walks have none of it.
	trouble bool
	// alone is a step that cannot happen in the middle of another's turn.
	alone bool
}

func onHost(do func(*world, string)) func(*world) {
	return func(w *world) { do(w, pick(w, hostNames...)) }
}

func onMachine(do func(*world, string)) func(*world) {
	return func(w *world) { do(w, pick(w, machineNames...)) }
}

var steps = []step{
	{weight: 140, take: onHost((*world).progress)},
	{weight: 4, take: onHost((*world).hostPass)},
	{weight: 10, take: onMachine((*world).machinePass)},
	{weight: 2, take: onHost((*world).runCommand)},
	{weight: 3, take: onHost((*world).callBack)},
	{weight: 3, take: onMachine((*world).addMachine)},
	{weight: 2, take: (*world).feedCache},

	{weight: 1, trouble: true, take: onMachine((*world).deleteMachine)},
	{weight: 1, trouble: true, take: onMachine((*world).forceRelease)},
	{weight: 2, trouble: true, take: onHost((*world).breakBMC)},
	{weight: 10, trouble: true, take: onHost((*world).forge)},
	{weight: 2, trouble: true, take: onHost((*world).replay)},
	{weight: 3, trouble: true, take: onHost((*world).bootAgain)},
	{weight: 1, trouble: true, take: onHost((*world).pause)},
	{weight: 4, trouble: true, take: (*world).stallCache},
	{weight: 1, trouble: true, alone: true, take: (*world).wait},
	{weight: 1, trouble: true, alone: true, take: (*world).changeLeader},
	{weight: 2, trouble: true, alone: true, take: onHost((*world).move)},
	{weight: 1, trouble: true, alone: true, take: onHost((*world).applyAgain)},
}

// targetedSteps are taken in a stage that passes too quickly for chance to hit it
// often. Each walk has one.
var targetedSteps = []struct {
	at   stage
	take func(*world, string)
}{
	{available, (*world).move},
	{available, (*world).rush},
	{inspecting, (*world).callBack},
	{inspecting, (*world).giveUp},
	{inspecting, func(w *world, _ string) { w.wait() }},
	{inspecting, func(w *world, name string) { w.bootAgain(name); w.forge(name) }},
	{deploying, (*world).giveUp},
	{deploying, (*world).breakBMC},
	{deploying, (*world).leaveInError},
	{deploying, (*world).leaveInError},
	{ready, (*world).giveUp},
	{ready, (*world).breakBMC},
	{ready, (*world).move},
	{runFailure, (*world).giveUp},
	{runFailure, (*world).breakBMC},
}

// progress takes the step that a host is waiting for. With blind steps alone, a
// walk would seldom get to the end of a run.
func (w *world) progress(name string) {
	h, watch, command := w.host(name), w.pool.watched[name], w.pool.commands[name]
	at, consumer := stageOf(h), h.ConsumerName()
	m := w.machine(consumer)
	switch {
	case w.api.Behind(hostKind)+w.api.Behind(machineKind) > 0 && w.chance(0.3):
		w.feedCache()
	case (isPaused(h) || w.bmcs[name].Err != nil) && w.chance(0.15):
		w.fix(name)
	case watch != nil && watch.seen != w.bmcs[name]:
		w.probe(name)
	case watch == nil && !isPaused(h) || w.settled[name] != w.inputs(name):
		w.hostPass(name)
	case command != nil && !command.done:
		w.runCommand(name)
	case m == nil:
		next := cmp.Or(consumer, pick(w, machineNames...))
		w.addMachine(next)
		w.machinePass(next)
	case m.DeletionTimestamp != nil:
		w.machinePass(consumer)
	case m.Status.Phase == infrav1.PhaseFailed || m.Status.Phase == infrav1.PhaseProvisioned:
		if w.chance(0.2) {
			w.deleteMachine(consumer)
		}
	case at == inspecting && !w.reported[h.UID] && w.chance(0.1):
		w.wait()
		w.machinePass(consumer)
	case at == inspecting && (!w.reported[h.UID] || w.chance(0.3)), (at == deploying || at == bmcError && w.reported[h.UID]) && w.chance(0.5):
		w.callBack(name)
	default:
		w.machinePass(consumer)
	}
}

// inputs are those whose change wakes a host.
type inputs struct {
	host, secret client.Object
	seen         *redfish.Observation
	providerID   string
}

func (w *world) inputs(name string) inputs {
	in := inputs{host: w.host(name), secret: w.secret(name), providerID: w.view(w.host(name)).providerID}
	if watch := w.pool.watched[name]; watch != nil {
		in.seen = watch.seen
	}
	return in
}

func (w *world) addMachine(name string) {
	if m := w.inTransit[name]; m != nil {
		w.logf("%s arrives", name)
		delete(w.inTransit, name)
		w.create(m)
	} else if w.machine(name) == nil {
		w.logf("%s is created", name)
		w.create(newMachine(name))
	}
}

func (w *world) deleteMachine(name string) {
	if m := w.machine(name); m != nil {
		w.logf("%s is deleted", name)
		w.delete(m)
	}
}

// forceRelease deletes a machine, and has it ask nothing of the BMC.
func (w *world) forceRelease(name string) {
	if m := w.machine(name); m != nil {
		w.logf("%s gets the annotation force-release", name)
		edit(w.testEnv, m, func(m *infrav1.Beskar7Machine) {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, infrav1.ForceReleaseAnnotation, "true")
		})
		w.deleteMachine(name)
		w.machinePass(name)
	}
}

// rush frees the hosts and sends two machines after them, while the cache lags and
// the leader keeps changing, so that a claimant knows little of earlier claims.
func (w *world) rush(string) {
	w.logf("the cache catches up")
	w.api.CatchUp()
	for _, name := range hostNames {
		w.forceRelease(w.host(name).ConsumerName())
		w.hostPass(name)
		w.probe(name)
		w.hostPass(name)
	}
	w.lag(hostKind)
	first := w.rand.IntN(len(machineNames) - 1)
	for range 5 {
		name := pick(w, machineNames[first:first+2]...)
		w.addMachine(name)
		w.machinePass(name)
		pick(w, (*world).changeLeader, (*world).changeLeader, (*world).changeLeader, (*world).stallCache)(w)
	}
}

// changeLeader keeps the cache as it is: that of a standby may lag just as far.
func (w *world) changeLeader() {
	w.logf("the controllers restart")
	w.restart()
}

// giveUp takes a host from its machine at once, as one does when a BMC has died.
func (w *world) giveUp(name string) {
	if consumer := w.host(name).ConsumerName(); consumer != "" {
		if w.chance(0.5) {
			w.breakBMC(name)
		}
		w.forceRelease(consumer)
	}
}

func (w *world) breakBMC(name string) {
	w.bmcs[name] = fault(pick(w, faultReasons...))
	w.logf("the BMC of %s fails with %s", name, w.bmcs[name].Err.Reason)
	w.probe(name)
}

func (w *world) probe(name string) {
	if watch := w.pool.watched[name]; watch != nil && watch.seen != w.bmcs[name] {
		w.logf("the BMC of %s is probed", name)
		watch.seen = w.bmcs[name]
	}
}

func (w *world) pause(name string) {
	w.logf("%s is paused", name)
	w.annotate(name, pausedKey, "true")
}

func (w *world) fix(name string) {
	if isPaused(w.host(name)) {
		w.logf("%s is unpaused", name)
		w.annotate(name, pausedKey, "")
	} else if w.bmcs[name].Err != nil {
		w.logf("the BMC of %s recovers", name)
		w.bmcs[name] = healthy()
	}
}

var cachedKinds = []string{hostKind, machineKind, "Secret"}

func (w *world) stallCache() { w.lag(pick(w, cachedKinds...)) }

func (w *world) lag(kind string) {
	w.logf("the cache of each %s lags", kind)
	w.api.Lag(kind)
}

func (w *world) feedCache() {
	if w.chance(0.4) {
		w.logf("the cache catches up")
		w.api.CatchUp()
		return
	}
	for _, kind := range cachedKinds {
		if n := w.rand.IntN(w.api.Behind(kind) + 1); n > 0 {
			w.logf("the cache gets %d of %d changes to a %s", n, w.api.Behind(kind), kind)
			w.api.Deliver(kind, n)
		}
	}
}

func (w *world) wait() {
	d := pick(w, time.Minute, fixture.Timeouts.Inspection)
	w.logf("%s pass", d)
	time.Sleep(d)
}

// move gives a provisioned host and its machine new UIDs and no status. A free
// host makes way for such a pair from elsewhere. The machine may follow later,
// and the BMC's credentials too.
func (w *world) move(name string) {
	h, m := w.host(name).DeepCopy(), w.machine(w.host(name).ConsumerName())
	switch other := pick(w, machineNames...); {
	case m != nil && m.Spec.ProviderID != "" && m.DeletionTimestamp == nil:
		w.remove(m)
	case h.Spec.ConsumerRef == nil && w.resident(name, "") == "" && w.machine(other) == nil && w.inTransit[other] == nil:
		m = newMachine(other)
		m.UID, m.Spec.ProviderID = "elsewhere", wire.ProviderID(ns, name)
		fixture.Claim(h, m)
	default:
		return
	}
	w.logf("%s and %s are moved", name, m.Name)
	w.inTransit[m.Name] = &infrav1.Beskar7Machine{ObjectMeta: m.ObjectMeta, Spec: m.Spec}
	w.inTransit[m.Name].Finalizers = []string{infrav1.Beskar7MachineFinalizer}
	w.remove(w.host(name))
	w.create(&infrav1.PhysicalHost{ObjectMeta: h.ObjectMeta, Spec: h.Spec})
	if secret := w.secret(name); secret != nil {
		edit(w.testEnv, secret, func(s *corev1.Secret) { s.OwnerReferences[0].UID = w.host(name).UID })
	}
	switch pick(w, 0, 1, 2) {
	case 0:
		w.addMachine(m.Name)
	case 1:
		w.bmcs[name] = fault(infrav1.MissingCredentialsReason)
	}
	w.api.CatchUp()
	w.restart()
}

// applyAgain replaces a host with a new one of its name, which has no claim.
func (w *world) applyAgain(name string) {
	if w.inTransit[w.host(name).ConsumerName()] != nil {
		return
	}
	w.logf("%s is deleted and applied again", name)
	w.remove(w.host(name))
	if secret := w.secret(name); secret != nil {
		w.delete(secret)
	}
	if configMap := w.configMap(name); configMap != nil {
		w.delete(configMap)
	}
	w.create(newHost(name))
	w.pool.Forget(client.ObjectKey{Name: name})
	w.api.CatchUp()
}

func (w *world) remove(obj client.Object) {
	edit(w.testEnv, obj, func(obj client.Object) { obj.SetFinalizers(nil) })
	w.delete(obj)
}

// leaveInError stores what an older manager made of a BMC fault during a deployment.
func (w *world) leaveInError(name string) {
	if h := w.host(name).DeepCopy(); stageOf(h) == deploying && h.Spec.ConsumerRef != nil {
		w.logf("an older manager leaves %s in Error", name)
		h.Status.State, h.Status.Ready, h.Status.ErrorMessage = infrav1.StateError, false, "connection refused"
		require.NoError(w.t, w.api.Client(user).Status().Update(w.ctx, h))
		w.breakBMC(name)
		if w.chance(0.7) {
			w.callBack(name)
		}
	}
}
