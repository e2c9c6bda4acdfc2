package host_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

// Goals that show that the accidents bite.
const (
	lostRace        = "a machine tries to claim a host that another has won"
	staleRead       = "the host controller reads an old host"
	refusedWrite    = "a status write is refused"
	unansweredWrite = "a status write is applied, but not answered"
)

type accident string

const (
	refused    accident = "is refused"
	unanswered accident = "gets no answer"
	crashed    accident = "is the last before a crash"
	overtaken  accident = "is overtaken"
)

// turn is one piece of the product's work, of which one request may have an accident.
type turn struct {
	doer     string
	accident accident
	// countdown is the number of requests before that one. Reads count only if sparesReads is false.
	countdown   int
	sparesReads bool
	struck      bool
}

// play runs work unless its doer is at work already. It reports whether all went well.
func (w *world) play(doer string, work func()) (calm bool) {
	if w.busy[doer] {
		return false
	}
	outer, t := w.turn, &turn{doer: doer}
	if outer == nil && w.chance(w.accidents) {
		t.accident = pick(w, refused, unanswered, unanswered, crashed, overtaken, overtaken)
		t.countdown, t.sparesReads = pick(w, 0, 0, 0, 1, 1, 2, 3), w.chance(0.6)
	}
	w.turn, w.busy[doer] = t, true
	work()
	w.turn, w.busy[doer] = outer, false
	if t.struck && t.accident == crashed {
		w.restart()
	}
	return !t.struck
}

// admit decides the fate of each request.
func (w *world) admit(r memory.Request) memory.Fate {
	if r.Actor == user {
		return memory.Served
	}
	fate, t := memory.Served, w.turn
	switch {
	case t.struck && t.accident == crashed:
		return memory.Refused
	case t.struck || t.accident == "" || t.sparesReads && !r.Writes():
	case t.countdown > 0:
		t.countdown--
	default:
		t.struck = true
		w.logf("  its %s of %s %s %s", r.Verb, r.Kind, r.Name, t.accident)
		fate = w.strike(r, t.accident)
	}
	if r.Actor == machineController && r.Kind == hostKind && r.Writes() && !slices.Contains([]string{"", t.doer}, w.host(r.Name).ConsumerName()) {
		w.reach(lostRace)
	}
	if host, ok := strings.CutSuffix(r.Name, token.SecretSuffix); ok {
		used := w.lastUsed[[2]string{r.Actor, host}]
		used.nonce = w.nonce(host)
		w.lastUsed[[2]string{r.Actor, host}] = used
	}
	return fate
}

func (w *world) strike(r memory.Request, m accident) memory.Fate {
	fate, goal := memory.Unanswered, unansweredWrite
	switch m {
	case overtaken:
		w.overtake()
		return memory.Served
	case refused:
		fate, goal = memory.Refused, refusedWrite
	}
	if r.Verb == "status" && r.Kind == hostKind {
		w.reach(goal)
	}
	return fate
}

// overtake lets others take a few steps while a request is on its way.
func (w *world) overtake() {
	first := len(w.log)
	for left := 1 + w.rand.IntN(6); left > 0; {
		if s := pick(w, w.deck...); !s.alone {
			s.take(w)
			left--
		}
	}
	for i := first; i < len(w.log); i++ {
		w.log[i] = "    " + w.log[i]
	}
	for name, p := range w.passes {
		p.views = append(p.views, w.view(w.host(name)))
	}
}

// machinePass gives a pass that overtakes another to the rival. In one controller
// it would wait its turn, and only the locks are to keep two claims apart.
func (w *world) machinePass(name string) {
	controller := w.machines
	if slices.ContainsFunc(machineNames, func(other string) bool { return w.busy[other] }) {
		controller = w.rival
	}
	w.play(name, func() {
		w.logf("pass of %s", name)
		if err := w.reconcile(controller, name); err != nil {
			require.ErrorIs(w.t, err, memory.ErrOutage)
		}
	})
}

func (w *world) hostPass(name string) {
	if w.busy[name] {
		return
	}
	before, cached := w.host(name), &infrav1.PhysicalHost{}
	require.NoError(w.t, w.hosts.GetCache().Get(w.ctx, client.ObjectKeyFromObject(before), cached))
	stale := cached.ResourceVersion != before.ResourceVersion
	in := w.inputs(name)
	p := &pass{views: []view{w.view(before)}, seen: in.seen}
	forged := w.forgedOn(before, p.views[0])
	var copied *memory.API
	if len(forged) > 0 {
		copied = w.api.Fork()
	}

	var err error
	controller, announced := w.hosts, len(w.hosts.Events)
	calm := w.play(name, func() {
		w.logf("pass of %s", name)
		w.passes[name] = p
		err = w.reconcile(controller, name)
		delete(w.passes, name)
	})
	if !calm {
		return
	}
	require.NoError(w.t, err)
	changes := slices.DeleteFunc(slices.Clone(controller.Events[announced:]), func(e memory.Event) bool { return !strings.Contains(e.Note, " -> ") })
	w.must(len(changes) == map[bool]int{true: 1}[p.moved], "there must be one event for each change of state")
	if stale {
		w.reach(staleRead)
		return
	}
	w.settled[name] = in
	if !isPaused(before) && w.api.Behind(machineKind) == 0 {
		w.checkCalmPass(before, p)
		if copied != nil {
			w.compareWithCopy(newTestEnv(w.t, copied), name, forged, p.seen)
		}
	}
}

// forgedOn returns the signals of a host that are not genuine.
func (w *world) forgedOn(h *infrav1.PhysicalHost, v view) []signal {
	var forged []signal
	for _, key := range signalKeys {
		if s, present := signalOn(h, key); present && !w.genuine(h, key, v) {
			forged = append(forged, s)
		}
	}
	return forged
}

// compareWithCopy repeats a pass in a copy of the world from before it, less the
// forged signals. Both worlds must end up the same.
func (w *world) compareWithCopy(copied *testEnv, name string, forged []signal, seen *redfish.Observation) {
	// A pending signal spares the controller the wait for its cache to show the Secret.
	if w.api.Behind("Secret") > 0 {
		return
	}
	copied.api.CatchUp()
	for _, s := range forged {
		copied.annotate(name, s.key, "")
		copied.annotate(name, s.key+infrav1.BindingSuffix, "")
		w.reach(w.forged[s])
	}
	copied.pool.watched[name] = &watch{target: w.pool.watched[name].target, seen: seen}
	require.NoError(w.t, copied.reconcile(copied.hosts, name))

	got, want := outcomeOf(w.testEnv, name), outcomeOf(copied, name)
	if !equality.Semantic.DeepEqual(got, want) {
		w.must(false, "the forged signals %v made a difference:\n%s", forged, diff.Diff(want, got))
	}
}

// outcome is all that a pass of the host controller can change.
type outcome struct {
	Annotations map[string]string
	Status      infrav1.PhysicalHostStatus
	Secret      map[string][]byte
	ConfigMap   *corev1.ConfigMap
}

func outcomeOf(s *testEnv, name string) outcome {
	o := outcome{Annotations: s.host(name).Annotations, Status: s.host(name).Status, ConfigMap: s.configMap(name)}
	if secret := s.secret(name); secret != nil {
		o.Secret = secret.Data
	}
	return o
}
