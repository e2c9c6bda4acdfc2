package redfish

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func rejectingType(resetType string, status int) fakebmc.Fault {
	return rejectingWrites(func(body string) int { return map[bool]int{true: status}[strings.Contains(body, `"`+resetType+`"`)] })
}

func TestForceOffWaitsUntilOffIsSeen(t *testing.T) {
	simulate(t, running(quirky(fakebmc.PowerLag)), func(t *testing.T, r *fixture) {
		start := time.Now()
		require.NoError(t, r.client().ForceOff(t.Context()))
		assert.GreaterOrEqual(t, time.Since(start), fakebmc.DefaultLag)
		require.NoError(t, r.client().ForceOff(t.Context()))
		assert.Equal(t, []string{"ForceOff"}, r.Resets(), "a server that is off gets no reset")
	})
}

func TestAPowerDownIsNotDoneIfTheServerThatIsOffIsAnother(t *testing.T) {
	simulate(t, running(quirky()), func(t *testing.T, r *fixture) {
		c, another := r.client(), errors.New("another server")
		c.guard = func(context.Context, *Client, bool) error { return map[bool]error{false: another}[r.PoweredOn()] }
		assert.ErrorIs(t, c.PowerDown(t.Context(), time.Now().Add(GracePeriod)), another)
	})
}

func TestAPowerOffThatIsNeverSeenFails(t *testing.T) {
	for shown, fault := range map[string]fakebmc.Fault{
		"still On":      always(http.StatusNoContent),
		"still unknown": editing(`"PowerState":"Off"`, `"PowerState":null`),
	} {
		simulateCase(t, shown, running(quirky()), fault, func(t *testing.T, r *fixture) {
			assert.Contains(t, requireReason(t, r.client().ForceOff(t.Context()), infrav1.RedfishQueryFailedReason), shown)
		})
	}
}

func TestARejectedResetIsNoErrorOnceTheStateIsReached(t *testing.T) {
	simulate(t, running(quirky(fakebmc.PowerLag, fakebmc.PowerConflict)), func(t *testing.T, r *fixture) {
		r.CutPower()
		require.NoError(t, r.client().ForceOff(t.Context()))
		assert.NotEmpty(t, r.Writes())
		assert.Empty(t, r.Resets())
	})
}

func TestPowerOn(t *testing.T) {
	unlisted := editing("ResetType@Redfish.AllowableValues", "Other")
	for name, tc := range map[string]struct {
		config fakebmc.Config
		fault  fakebmc.Fault
		resets []string
	}{
		"a passing 400":      {quirky(), failingOnce(http.StatusBadRequest), []string{"On"}},
		"a passing 500":      {quirky(), failingOnce(http.StatusInternalServerError), []string{"On"}},
		"ForceOn, unlisted":  {quirky(fakebmc.ForceOnOnly), unlisted, []string{"ForceOn"}},
		"no reason is given": {quirky(fakebmc.ForceOnOnly), both(unlisted, rejectingType("On", http.StatusBadRequest)), []string{"ForceOn"}},
		"a list with no way": {quirky(), editing(`["On",`, "["), []string{"On"}},
		"paused":             {quirky(), editing(`:"Off"`, `:"Paused"`), nil},
	} {
		simulateCase(t, name, tc.config, tc.fault, func(t *testing.T, r *fixture) {
			require.NoError(t, r.client().PowerOn(t.Context()))
			assert.Equal(t, tc.resets, r.Resets())
		})
	}
}

func TestPowerOnWaitsForAPowerOffToEnd(t *testing.T) {
	simulate(t, running(quirky(fakebmc.PowerLag)), func(t *testing.T, r *fixture) {
		r.CutPower()
		start := time.Now()
		time.Sleep(fakebmc.DefaultLag / 2)
		require.NoError(t, r.client().PowerOn(t.Context()))
		assert.GreaterOrEqual(t, time.Since(start), fakebmc.DefaultLag)
		assert.True(t, r.PoweredOn())
	})
}

func TestTheButtonIsNeverPressedBlindly(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   fakebmc.Fault
		presses int
	}{
		"in an unknown state":    {editing(`"PowerState":"Off"`, `"PowerState":"Unknown"`), 0},
		"if On is merely failed": {both(editing(`["Push`, `["On","Push`), rejectingType("On", http.StatusBadRequest)), 0},
		"again after a fault":    {always(http.StatusInternalServerError), 1},
	} {
		simulateCase(t, name, quirky(fakebmc.PowerButton), tc.fault, func(t *testing.T, r *fixture) {
			requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason)
			presses := 0
			for _, write := range r.Writes() {
				presses += strings.Count(write.Body, "PushPowerButton")
			}
			assert.Equal(t, tc.presses, presses)
		})
	}
}

func TestShutdown(t *testing.T) {
	const graceful, forced = "GracefulShutdown", "ForceOff"
	for name, tc := range map[string]struct {
		deaf        bool
		fault       fakebmc.Fault
		grace, took time.Duration
		resets      []string
	}{
		"the OS obeys":            {false, nil, time.Minute, 0, []string{graceful}},
		"the OS hangs":            {true, nil, time.Minute, time.Minute, []string{graceful, forced}},
		"the time is up":          {false, nil, -time.Second, 0, []string{forced}},
		"the BMC cannot ask":      {false, rejectingType(graceful, http.StatusNotImplemented), time.Minute, 0, []string{forced}},
		"two values run together": {false, editing(graceful, graceful+"GracefulRestart"), time.Minute, 0, []string{graceful}},
	} {
		simulateCase(t, name, fakebmc.Config{PoweredOn: true, IgnoresPowerButton: tc.deaf}, tc.fault, func(t *testing.T, r *fixture) {
			start := time.Now()
			require.NoError(t, r.client().Shutdown(t.Context(), start.Add(tc.grace)))
			assert.Equal(t, tc.resets, r.Resets())
			assert.WithinDuration(t, start.Add(tc.took), time.Now(), maxPause)
		})
	}
}

func TestAHungServerWhoseBMCCannotCutThePowerIsResetAndAskedAgain(t *testing.T) {
	const graceful = "GracefulShutdown"
	for name, hung := range map[string]bool{"it hangs": true, "it obeys": false} {
		simulateCase(t, name, fakebmc.Config{PoweredOn: true, Quirks: []fakebmc.Quirk{fakebmc.NoForceOff}}, nil, func(t *testing.T, r *fixture) {
			r.SetHung(hung)
			require.NoError(t, r.client().Shutdown(t.Context(), time.Now().Add(GracePeriod)))
			assert.False(t, r.PoweredOn())
			assert.Equal(t, map[bool][]string{true: {graceful, "ForceRestart", graceful}, false: {graceful}}[hung], r.Resets())
		})
	}
}
