package simhost

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

var (
	osDisk   = wire.Disk{Name: "sda", SerialNumber: "A", SizeGB: 2}
	dataDisk = wire.Disk{Name: "sdb", SerialNumber: "B", SizeGB: 4}
	sanDisk  = wire.Disk{Name: "sdc", WWN: "C", Shared: true}

	providerID = wire.ProviderID("ns", "h")
	installed  = Content{ProviderID: providerID, InstallID: "one"}
	foreign    = Content{Foreign: true}
	ordered    = wire.EraseOrder{Scope: wire.ScopeInstalls, Installs: []wire.Install{{ID: "one", Disk: &osDisk}}}
)

// bench is a running server with three disks, and a manager that notes what it is sent.
type bench struct {
	*Host
	params  wire.Params
	order   wire.EraseOrder
	refused map[wire.Route]int
	calls   []wire.Route
	bodies  map[wire.Route][]byte
}

func newBench(t *testing.T) *bench {
	b := &bench{order: ordered, refused: map[wire.Route]int{}, bodies: map[wire.Route][]byte{}}
	mux := http.NewServeMux()
	for _, route := range []wire.Route{
		wire.RouteInspection, wire.RouteBootstrap, wire.RouteProvisioned, wire.RouteProvisionFailed,
		wire.RouteErase, wire.RouteEraseProgress, wire.RouteCleaned, wire.RouteCleanFailed,
	} {
		mux.HandleFunc(route.URL("", "ns", "h"), func(w http.ResponseWriter, r *http.Request) {
			b.calls = append(b.calls, route)
			b.bodies[route], _ = io.ReadAll(r.Body)
			if status := b.refused[route]; status != 0 {
				w.WriteHeader(status)
			}
			assert.NoError(t, json.NewEncoder(w).Encode(b.order))
		})
	}
	manager := httptest.NewTLSServer(mux)
	t.Cleanup(manager.Close)
	b.params = wire.Params{
		API: manager.URL, Namespace: "ns", Host: "h", CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: manager.Certificate().Raw}),
	}
	b.Host = New(t.Context(), Config{
		Report: wire.Report{Disks: []wire.Disk{osDisk, dataDisk, sanDisk}},
		Write:  func(context.Context, wire.Params, []byte) error { return nil },
	})
	b.SetContent("sda", installed)
	b.SetContent("sdb", foreign)
	b.SetContent("sdc", foreign)
	b.BMC.PowerOn()
	b.Wait()
	return b
}

func (b *bench) run(ctx context.Context, mode wire.Mode) {
	b.params.Mode = mode
	b.runInspector(ctx, b.params)
	b.Wait()
}

func sent[T any](t *testing.T, b *bench, route wire.Route) (body T) {
	require.NoError(t, json.Unmarshal(b.bodies[route], &body))
	return body
}

func TestAnOrderErasesOnlyWhatItMeans(t *testing.T) {
	of := func(scope wire.EraseScope, installs ...wire.Install) wire.EraseOrder {
		return wire.EraseOrder{Scope: scope, Installs: installs}
	}
	newer, remains := Content{ProviderID: providerID, InstallID: "two"}, Content{Remains: true}
	for name, c := range map[string]struct {
		order            wire.EraseOrder
		before, sda, sdb Content
		warning, failure string
	}{
		"the install":         {order: ordered, before: installed, sdb: foreign},
		"a blank disk":        {order: ordered, before: remains, sdb: foreign},
		"by its mark alone":   {order: of(wire.ScopeInstalls, wire.Install{ID: "one"}), before: installed, sdb: foreign},
		"by the provider ID":  {order: of(wire.ScopeInstalls, wire.Install{}), before: Content{ProviderID: providerID}, sdb: foreign},
		"a marked one":        {order: of(wire.ScopeInstalls, wire.Install{}), before: installed, sda: installed, sdb: foreign, warning: "gone"},
		"a newer install":     {order: ordered, before: newer, sda: newer, sdb: foreign, failure: "sda holds"},
		"all, but it's newer": {order: of(wire.ScopeAll, ordered.Installs...), before: newer, sda: newer, sdb: foreign, failure: "sda holds"},
		"all":                 {order: of(wire.ScopeAll), before: newer},
		"metadata":            {order: of(wire.ScopeMetadata), before: installed, sda: remains, sdb: remains},
		"shared storage":      {order: of(wire.ScopeInstalls, wire.Install{ID: "one", Disk: &sanDisk}), sdb: foreign, warning: "sdc is shared"},
		"an unknown scope":    {order: of("more"), before: installed, sda: installed, sdb: foreign, failure: "scope"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.order = c.order
			b.SetContent("sda", c.before)
			b.run(t.Context(), wire.ModeErase)
			assert.Equal(t, []Content{c.sda, c.sdb, foreign}, []Content{b.Content("sda"), b.Content("sdb"), b.Content("sdc")})
			assert.Equal(t, c.failure != "", b.BMC.PoweredOn())
			switch {
			case c.failure != "":
				assert.Equal(t, []wire.Route{wire.RouteErase, wire.RouteCleanFailed}, b.calls)
				assert.Contains(t, sent[wire.Failure](t, b, wire.RouteCleanFailed).Reason, c.failure)
			case c.warning != "":
				assert.Equal(t, []wire.Route{wire.RouteErase, wire.RouteEraseProgress, wire.RouteCleaned}, b.calls)
				assert.Contains(t, sent[wire.EraseProgress](t, b, wire.RouteEraseProgress).Warning, c.warning)
			default:
				assert.Equal(t, []wire.Route{wire.RouteErase, wire.RouteCleaned}, b.calls)
			}
		})
	}
}

func TestEachModeCallsItsOwnRoutes(t *testing.T) {
	remains := Content{Remains: true}
	for name, c := range map[string]struct {
		mode          wire.Mode
		original, off bool
		refusal       int
		calls         []wire.Route
		sda           Content
	}{
		"inspect":              {mode: wire.ModeInspect, off: true, calls: []wire.Route{wire.RouteInspection}, sda: installed},
		"unknown":              {mode: "other", sda: installed},
		"the wrong server":     {mode: wire.ModeErase, refusal: http.StatusConflict, calls: []wire.Route{wire.RouteErase}, sda: installed},
		"an old token":         {mode: wire.ModeErase, refusal: http.StatusUnauthorized, off: true, calls: []wire.Route{wire.RouteErase}, sda: installed},
		"erase with no route":  {mode: wire.ModeErase, refusal: http.StatusNotFound, calls: []wire.Route{wire.RouteErase, wire.RouteCleanFailed}, sda: installed},
		"clean with no route":  {mode: wire.ModeClean, refusal: http.StatusNotFound, off: true, calls: []wire.Route{wire.RouteErase, wire.RouteCleaned}, sda: remains},
		"the original's clean": {mode: wire.ModeClean, original: true, off: true, calls: []wire.Route{wire.RouteCleaned}, sda: remains},
		"the original's look":  {mode: wire.ModeInspect, original: true, off: true, calls: []wire.Route{wire.RouteInspection}, sda: installed},
		"the original's erase": {mode: wire.ModeErase, original: true, sda: installed},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.refused[wire.RouteErase] = c.refusal
			if c.original {
				b.SetFeatures()
			}
			b.run(t.Context(), c.mode)
			assert.Equal(t, c.calls, b.calls)
			assert.Equal(t, c.sda, b.Content("sda"))
			assert.Equal(t, !c.off, b.BMC.PoweredOn())
		})
	}
}

func TestAnEraseThatStopsHalfWayIsTakenUpAgain(t *testing.T) {
	b, half := newBench(t), Content{ProviderID: providerID, InstallID: "one", Erasing: true}
	b.config.Erase = func(_ context.Context, _ string, report func(int64) error) error {
		return errors.Join(report(7), errors.New("a bad sector"))
	}
	b.run(t.Context(), wire.ModeErase)
	assert.Equal(t, wire.EraseProgress{Disk: "sda", Method: eraseMethod, Done: 7, Total: 2e9}, sent[wire.EraseProgress](t, b, wire.RouteEraseProgress))
	assert.Equal(t, "cannot erase sda: a bad sector", sent[wire.Failure](t, b, wire.RouteCleanFailed).Reason)
	assert.Equal(t, half, b.Content("sda"))

	powered, cut := context.WithCancel(t.Context())
	b.config.Erase = func(context.Context, string, func(int64) error) error { cut(); return nil }
	b.run(powered, wire.ModeErase)
	assert.Equal(t, half, b.Content("sda"))

	b.config.Erase = nil
	b.run(t.Context(), wire.ModeErase)
	assert.Zero(t, b.Content("sda"))
}

func TestAMachinesRunErasesWhatIsOwedBeforeItWrites(t *testing.T) {
	for _, owed := range []bool{true, false} {
		b := newBench(t)
		b.params.ProviderID, b.params.EraseOwed = providerID, owed
		b.order = wire.EraseOrder{Scope: wire.ScopeAll, Installs: []wire.Install{{ID: "older", Disk: &osDisk}, {ID: "oldest", Disk: &dataDisk}}}
		b.run(t.Context(), "")
		id := sent[wire.Report](t, b, wire.RouteInspection).InstallID
		require.NotEmpty(t, id)
		assert.Equal(t, Content{ProviderID: providerID, InstallID: id, Remains: !owed}, b.Content("sda"))
		assert.Equal(t, foreign, b.Content("sdb"))
		if owed {
			assert.Equal(t, []wire.Route{wire.RouteInspection, wire.RouteBootstrap, wire.RouteErase, wire.RouteEraseProgress, wire.RouteProvisioned}, b.calls)
			outcome := sent[wire.EraseProgress](t, b, wire.RouteEraseProgress)
			assert.True(t, outcome.Finished)
			assert.Contains(t, outcome.Warning, "sdb holds")
		}
	}
}
