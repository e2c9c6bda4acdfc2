package host_test

import (
	"fmt"
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// The forger may edit hosts and ConfigMaps. It has no token, but is given every
// signal that was ever signed, or could have been, except the one that it needs.

// boot is a set of credentials, with the host that they were issued for.
type boot struct {
	credentials *token.Credentials
	host        *infrav1.PhysicalHost
}

func (b boot) sign(key, value, report string) signal {
	h := &infrav1.PhysicalHost{ObjectMeta: *b.host.ObjectMeta.DeepCopy()}
	var content []byte
	if key == reportKey {
		content = []byte(report)
	}
	b.credentials.Sign(h, key, value, content)
	s, _ := signalOn(h, key)
	return s
}

// plot is a signal that the forger would like a host to believe.
type plot struct {
	*world
	target             *infrav1.PhysicalHost
	key, value, report string
}

// signed returns a signal from the latest boot that fits, if one does.
func (p plot) signed(fits func(boot) bool, key, value, report string) (binding string, ok bool) {
	for _, b := range slices.Backward(p.boots) {
		if fits(b) {
			return b.sign(key, value, report).binding, true
		}
	}
	return "", false
}

func (p plot) thisHost(b boot) bool { return b.host.UID == p.target.UID }

func (p plot) thisClaim(b boot) bool {
	ref := p.target.Spec.ConsumerRef
	return p.thisHost(b) && ref != nil && ref.UID == b.host.Spec.ConsumerRef.UID
}

func (p plot) thisBoot(b boot) bool {
	return p.thisClaim(b) && b.credentials.Nonce() == p.nonce(p.target.Name)
}

type forgery struct {
	name string
	// binding returns false if the forger has nothing to make it from.
	binding func(plot) (string, bool)
}

func (f forgery) goal() string { return "a forgery changes nothing: " + f.name }

var forgeries = []forgery{
	{"no binding", func(plot) (string, bool) { return "", true }},
	{"a made-up binding", func(plot) (string, bool) { return strings.Repeat("0", 64), true }},
	{"an edited value", func(p plot) (string, bool) { return p.signed(p.thisBoot, p.key, "other", p.report) }},
	{"the binding of another key", func(p plot) (string, bool) {
		other := provisionedKey
		if p.key == other {
			other = failedKey
		}
		return p.signed(p.thisBoot, other, p.value, p.report)
	}},
	{"the binding of another host", func(p plot) (string, bool) {
		return p.signed(func(b boot) bool { return !p.thisHost(b) }, p.key, p.value, p.report)
	}},
	{"the binding of another claim", func(p plot) (string, bool) {
		return p.signed(func(b boot) bool { return p.thisHost(b) && !p.thisClaim(b) }, p.key, p.value, p.report)
	}},
	{"the binding of another boot", func(p plot) (string, bool) {
		return p.signed(func(b boot) bool { return p.thisClaim(b) && !p.thisBoot(b) }, p.key, p.value, p.report)
	}},
	{"a rewritten ConfigMap", func(p plot) (string, bool) {
		binding, ok := p.signed(p.thisBoot, p.key, p.value, `{"model":"as it was signed"}`)
		return binding, ok && p.key == reportKey
	}},
}

// forge mostly tries a signal that would move the host, were it genuine.
func (w *world) forge(name string) {
	h := w.host(name)
	signals := [][2]string{
		{requestKey, infrav1.RequestInspect},
		{reportKey, name + infrav1.InspectionResultSuffix},
		{requestKey, infrav1.RequestInspectComplete},
		{requestKey, infrav1.RequestTimeout},
		{provisionedKey, infrav1.RequestProvisioned},
		{failedKey, infrav1.DeployFailurePrefix + "forged"},
	}
	if telling := map[stage][][2]string{inUse: signals[:2], inspecting: signals[1:4], deploying: signals[4:]}[stageOf(h)]; telling != nil && w.chance(0.8) {
		signals = telling
	}
	chosen := pick(w, signals...)
	p := plot{w, h, chosen[0], chosen[1], fmt.Sprintf(`{"model":"forged %d"}`, len(w.log))}

	// The forgeries that need a past are tried first, since their chances are few.
	for _, f := range slices.Backward(forgeries) {
		binding, ok := f.binding(p)
		if !ok || w.chance(0.6) {
			continue
		}
		w.logf("%s gets %s=%s with %s", name, p.key, p.value, f.name)
		if p.key == reportKey {
			w.putReport(name, p.report)
		}
		s := signal{p.key, p.value, binding}
		w.forged[s] = f.goal()
		edit(w.testEnv, h, func(h *infrav1.PhysicalHost) {
			if s.putOn(h); binding == "" {
				delete(h.Annotations, s.key+infrav1.BindingSuffix)
			}
		})
		return
	}
}

// replay repeats a recent signal on any host. Within its own boot it is still
// genuine, and must do no more than the rules allow.
func (w *world) replay(name string) {
	if len(w.written) > 0 {
		s := pick(w, w.written[max(0, len(w.written)-6):]...)
		w.logf("%s gets an earlier %s=%s", name, s.key, s.value)
		edit(w.testEnv, w.host(name), s.putOn)
	}
}
