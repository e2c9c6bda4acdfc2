package host_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// These are the steps of a walk in which a server boots and calls back.

// runCommand is the BMC worker. The machine's own check says whether it may go on.
// Of the commands, only a boot has an effect that matters here.
func (w *world) runCommand(name string) {
	c := w.pool.commands[name]
	if c == nil || c.done {
		return
	}
	w.play("worker of "+name, func() {
		verb, _, _ := strings.Cut(c.ID, "/")
		w.logf("the worker of %s goes on with %s", name, verb)
		h, m := w.host(name), w.machine(w.host(name).ConsumerName())
		c.done, c.err = true, c.Allowed(w.ctx)
		switch failure := w.bmcs[name].Err; {
		case c.err != nil || m == nil:
		case failure != nil:
			c.err = failure
			w.probe(name)
		case verb == "boot" && !c.started:
			c.err = w.issue(h, m)
			c.started, c.done = true, c.err != nil
		case verb == "boot":
			c.err = w.requestInspection(h.DeepCopy(), m)
		}
	})
}

func (w *world) issue(h *infrav1.PhysicalHost, m *infrav1.Beskar7Machine) error {
	credentials, err := w.tokens().Issue(w.ctx, h, token.Provision, m, fixture.Timeouts, time.Now())
	if err == nil {
		w.boots = append(w.boots, boot{credentials, h})
	}
	return err
}

func (w *world) requestInspection(h *infrav1.PhysicalHost, m *infrav1.Beskar7Machine) error {
	api := w.api.Client(bmcWorker)
	credentials, err := token.Store{Client: api}.Get(w.ctx, h)
	if err != nil || !credentials.IssuedTo(m) {
		return err
	}
	return patcher.New(api).Edit(w.ctx, h, func() { credentials.Sign(h, requestKey, infrav1.RequestInspect, nil) })
}

// bootAgain is a server that went off after it had used its nonce, and gets a new one.
func (w *world) bootAgain(name string) {
	h, m := w.host(name), w.machine(w.host(name).ConsumerName())
	credentials, _ := w.tokens().Get(w.ctx, h)
	if at := stageOf(h); m != nil && credentials.IssuedTo(m) && (at == inUse || at == inspecting) {
		w.logf("%s boots again", name)
		require.NoError(w.t, w.tokens().Consume(w.ctx, credentials, "server", nil, time.Now()))
		require.NoError(w.t, w.issue(h, m))
	}
}

// callBack is the inspector. It mostly keeps to the order of a run.
func (w *world) callBack(name string) {
	h, route := w.host(name), pick(w, wire.RouteProvisioned, wire.RouteProvisionFailed)
	if w.reported[h.UID] == w.chance(0.15) {
		route = wire.RouteInspection
	}
	w.play("inspector of "+name, func() {
		model := fmt.Sprint("report ", len(w.log))
		w.logf("%s posts to %s, as %s", name, route, model)
		w.logf("  and gets %d", w.post(route, name, fmt.Sprintf(`{"model":%[1]q,"reason":%[1]q,"disks":[{"name":%[1]q}]}`, model)))
	})
}
