package redfish

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func (r *fixture) restart(mode infrav1.RebootMode) error {
	c, ctx := r.client(), r.t.Context()
	return c.Restart(ctx, mode, func() error { return c.SetDiskBoot(ctx, "") })
}

func TestEachQuirkGivesOneRestartIntoTheDisk(t *testing.T) {
	simulateEachQuirk(t, func(t *testing.T, r *fixture, quirk fakebmc.Quirk) {
		var boots []string
		for _, mode := range []infrav1.RebootMode{infrav1.RebootGraceful, infrav1.RebootHard, infrav1.RebootGraceful} {
			require.NoError(t, r.client().SetNetworkBoot(t.Context()))
			cannot := mode == infrav1.RebootGraceful && r.PoweredOn() && (quirk == fakebmc.NoGracefulShutdown || quirk == fakebmc.PowerButton)
			if err := r.restart(mode); cannot {
				require.ErrorIs(t, err, ErrNoRestart)
			} else {
				require.NoError(t, err)
				boots = append(boots, fakebmc.BootDisk)
			}
			time.Sleep(5 * time.Minute)
			require.Equal(t, boots, r.Boots())
		}
		assert.Equal(t, []string{"ForceRestart", "GracefulRestart"}[:len(boots)-1], r.Resets()[1:], "the first request has switched the server on")
	})
}

// afterActing lets a reset take effect, and then answers it with fault.
func afterActing(fault fakebmc.Fault) fakebmc.Fault {
	return under("Reset", func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		bmc.ServeHTTP(httptest.NewRecorder(), r)
		fault(w, r, bmc)
	})
}

func onlyOnce(fault fakebmc.Fault) fakebmc.Fault {
	first := true
	return under("Reset", when(func(*http.Request) (now bool) {
		now, first = first, false
		return now
	}, fault))
}

func asForceRestart(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(strings.Replace(string(body), "PowerCycle", "ForceRestart", 1)))
	bmc.ServeHTTP(w, r)
}

func TestARestartIsRepeatedOnlyAfterARefusal(t *testing.T) {
	const graceful, hard = infrav1.RebootGraceful, infrav1.RebootHard
	later := func(status int) fakebmc.Fault { return withHeader("Retry-After", "1", fakebmc.Status(status)) }
	listsBoth := both(editing(`"ForceRestart"`, `"ForceRestart","PowerCycle"`), both(rejectingType("ForceRestart", http.StatusNotImplemented), asForceRestart))
	for name, tc := range map[string]struct {
		mode        infrav1.RebootMode
		fault       fakebmc.Fault
		want        error
		sent, boots int
	}{
		"the answer is lost":            {hard, afterActing(raw("")), ErrRestartUnconfirmed, 1, 1},
		"the answer never comes":        {hard, afterActing(fakebmc.Hang), ErrRestartUnconfirmed, 1, 1},
		"an error follows the restart":  {hard, afterActing(fakebmc.Status(http.StatusInternalServerError)), ErrRestartUnconfirmed, 1, 1},
		"a gateway invites another try": {hard, afterActing(later(http.StatusGatewayTimeout)), ErrRestartUnconfirmed, 1, 1},
		"the BMC is busy":               {hard, onlyOnce(fakebmc.Status(http.StatusConflict)), nil, 2, 1},
		"the BMC asks for a pause":      {hard, onlyOnce(later(http.StatusServiceUnavailable)), nil, 2, 1},
		"only PowerCycle is listed":     {hard, both(editing("ForceRestart", "PowerCycle"), asForceRestart), nil, 1, 1},
		"only PowerCycle works":         {hard, listsBoth, nil, 2, 1},
		"no hard restart is listed":     {hard, editing("ForceRestart", "Nmi"), ErrNoRestart, 0, 0},
		"graceful is refused":           {graceful, rejectingType("GracefulRestart", http.StatusNotImplemented), ErrNoRestart, 1, 0},
	} {
		simulateCase(t, name, running(quirky()), tc.fault, func(t *testing.T, r *fixture) {
			require.ErrorIs(t, r.restart(tc.mode), tc.want)
			assert.Len(t, r.Writes(), tc.sent)
			assert.Len(t, r.Boots(), tc.boots)
			assert.False(t, slices.ContainsFunc(r.Resets(), func(reset string) bool { return reset != "ForceRestart" }))
		})
	}
	simulateCase(t, "the account may not", running(quirky()), always(http.StatusForbidden), func(t *testing.T, r *fixture) {
		err := r.restart(hard)
		requireReason(t, err, infrav1.RedfishConnectionFailedReason)
		assert.NotErrorIs(t, err, ErrRestartUnconfirmed)
	})
}
