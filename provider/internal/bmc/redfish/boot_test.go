package redfish

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func always(status int) fakebmc.Fault { return rejectingWrites(func(string) int { return status }) }

func TestAStandardBMCGetsTheStandardOverride(t *testing.T) {
	simulate(t, quirky(fakebmc.UnusedSettings), func(t *testing.T, r *fixture) {
		c := r.client()
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.ClearBootOverride(t.Context()))
		patch := func(enabled, target string) fakebmc.Request {
			body := fmt.Sprintf(`{"Boot":{"BootSourceOverrideEnabled":%q,"BootSourceOverrideTarget":%q}}`, enabled, target)
			return fakebmc.Request{Method: http.MethodPatch, Path: fakebmc.SystemPath, Body: body, HadCredentials: true}
		}
		assert.Equal(t, []fakebmc.Request{patch("Once", "Pxe"), patch("Once", "Pxe"), patch("Disabled", "None")}, r.Writes())
	})
}

func TestAnOverrideThatWasNeverUsedIsCleared(t *testing.T) {
	simulateEachQuirk(t, func(t *testing.T, r *fixture, _ fakebmc.Quirk) {
		c := r.client()
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		assert.Equal(t, fakebmc.BootNetwork, r.NextBoot())
		require.NoError(t, c.ClearBootOverride(t.Context()))
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
	})
}

func TestSetNetworkBoot(t *testing.T) {
	unlisted := editing("@Redfish.AllowableValues", "@Other")
	for name, tc := range map[string]struct {
		config fakebmc.Config
		fault  fakebmc.Fault
		// enabled is what the override is afterwards, and message the error, if any.
		enabled, message string
	}{
		"accepted and never shown":   {quirky(), always(http.StatusNoContent), "Disabled", ""},
		"kept for the next boot":     {quirky(fakebmc.UnusedSettings), always(http.StatusOK), "Disabled", ""},
		"a BMC that shows no Boot":   {quirky(), editing(`"Boot"`, `"Other"`), "Once", ""},
		"no Once, and no list":       {quirky(fakebmc.NoOnce), unlisted, "Continuous", ""},
		"a list that wrongly omits":  {quirky(), editing(`"None","Pxe",`, ""), "Once", ""},
		"an ETag that is no header":  {quirky(), editing(`"Model"`, `"@odata.etag":"a\nb","Model"`), "Once", ""},
		"a fault, not the wrong URI": {quirky(fakebmc.SettingsOnly), failingOnce(http.StatusInternalServerError), "Disabled", "HTTP 500"},
		"a task that fails":          {quirky(), asTask(`{"TaskState":"Exception"}`), "Disabled", "its task failed"},
		"a task for the next boot":   {quirky(), asTask(`{"TaskState":"Pending"}`), "Disabled", ""},
	} {
		simulateCase(t, name, tc.config, tc.fault, func(t *testing.T, r *fixture) {
			if err := r.client().SetNetworkBoot(t.Context()); tc.message == "" {
				require.NoError(t, err)
			} else {
				assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), tc.message)
			}
			assert.Equal(t, tc.enabled, r.Override().Enabled)
		})
	}
}

// failingOnce answers the first write with status.
func failingOnce(status int) fakebmc.Fault {
	return rejectingWrites(func(string) (now int) {
		now, status = status, 0
		return now
	})
}

// asTask answers each write with a task that does nothing, and has this body.
func asTask(body string) fakebmc.Fault {
	return both(serving(map[string]string{"/task": body}), located("/task", always(http.StatusAccepted)))
}

func TestAnOverrideIsClearedByWhatTheBMCTakes(t *testing.T) {
	for takes, want := range map[string]fakebmc.Override{
		`"Disabled","BootSourceOverrideTarget":"Pxe"`: {Enabled: "Disabled", Target: "Pxe"},
		`{"BootSourceOverrideTarget":"None"`:          {Enabled: "Once", Target: "None"},
	} {
		simulate(t, quirky(), func(t *testing.T, r *fixture) {
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()))
			r.SetFault(rejectingWrites(func(body string) int {
				return map[bool]int{false: http.StatusBadRequest}[strings.Contains(body, takes)]
			}))
			require.NoError(t, c.ClearBootOverride(t.Context()))
			assert.Equal(t, want, r.Override())
		})
	}
}

func TestARejectedWriteMattersOnlyIfThereIsSomethingToChange(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		c := r.client()
		r.SetFault(always(http.StatusBadRequest))
		require.NoError(t, c.ClearBootOverride(t.Context()))

		r.SetFault(nil)
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		r.SetFault(always(http.StatusBadRequest))
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		assert.True(t, isRejected(c.ClearBootOverride(t.Context())))
	})
}

func TestOnlyAContinuousOverrideMustBeConfirmedAsCleared(t *testing.T) {
	for quirk, lasting := range map[fakebmc.Quirk]bool{fakebmc.ActionInfo: false, fakebmc.NoOnce: true} {
		simulate(t, quirky(quirk), func(t *testing.T, r *fixture) {
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()))
			r.SetFault(always(http.StatusNoContent))
			if err := c.ClearBootOverride(t.Context()); lasting {
				assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), "does not show it")
			} else {
				require.NoError(t, err)
				assert.Len(t, r.Writes()[1:], 2, "one variant, without the boot mode and with it")
			}
		})
	}
}

func TestLockedSettingsAreRetriedOnlyWhileTheServerIsOff(t *testing.T) {
	simulate(t, quirky(fakebmc.LockedInPOST, fakebmc.NoOnce), func(t *testing.T, r *fixture) {
		c, start := r.client(), time.Now()
		r.SetFault(rejectingWrites(func(string) int {
			return map[bool]int{true: http.StatusConflict}[time.Since(start) < 20*time.Second]
		}))
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.PowerOn(t.Context()))

		writes := len(r.Writes())
		err := c.ClearBootOverride(t.Context())
		assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), "is busy")
		assert.True(t, isRejected(err), "a release goes on to the power-off")
		assert.Len(t, r.Writes(), writes+1, "no other variant would help")
	})
}

const settingsPath = fakebmc.SystemPath + "/Settings"

// clearing returns the paths to which ClearBootOverride writes.
func (r *fixture) clearing(c *Client) (paths []string) {
	r.t.Helper()
	before := len(r.Writes())
	require.NoError(r.t, c.ClearBootOverride(r.t.Context()))
	for _, write := range r.Writes()[before:] {
		paths = append(paths, write.Path)
	}
	return slices.Compact(paths)
}

func TestAnOverrideThatTheBootUsedUpGetsNoWrite(t *testing.T) {
	simulateEachQuirk(t, func(t *testing.T, r *fixture, quirk fakebmc.Quirk) {
		c := r.client()
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.PowerOn(t.Context()))
		lasting := quirk == fakebmc.NoOnce || quirk == fakebmc.AlwaysContinuous
		assert.Equal(t, lasting, len(r.clearing(c)) > 0)
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
	})
}

func TestOnlyAnActiveOverrideIsCleared(t *testing.T) {
	const (
		used  = `{"BootSourceOverrideEnabled":"disabled","BootSourceOverrideTarget":"Pxe"}`
		none  = `{"BootSourceOverrideEnabled":"Continuous","BootSourceOverrideTarget":"None"}`
		armed = `{"BootSourceOverrideEnabled":"Once","BootSourceOverrideTarget":"Pxe"}`
		toHdd = `{"BootSourceOverrideEnabled":"Once","BootSourceOverrideTarget":"Hdd"}`
	)
	for name, tc := range map[string]struct {
		system, settings string
		want             []string
	}{
		"disabled":                 {used, "{}", nil},
		"no target":                {none, "{}", nil},
		"disabled, and no more":    {`{"BootSourceOverrideEnabled":"Disabled"}`, "{}", nil},
		"both inactive":            {used, none, nil},
		"a pending boot from disk": {used, toHdd, nil},
		"only pending":             {used, armed, []string{settingsPath}},
		"only in force":            {armed, used, []string{fakebmc.SystemPath}},
		"not shown at all":         {"{}", "{}", []string{fakebmc.SystemPath}},
	} {
		simulate(t, quirky(), func(t *testing.T, r *fixture) {
			r.SetFault(both(always(http.StatusNoContent), serving(map[string]string{
				fakebmc.SystemPath: `{"PowerState":"On","@Redfish.Settings":{"SettingsObject":"` + settingsPath + `"},"Boot":` + tc.system + "}",
				settingsPath:       `{"Boot":` + tc.settings + "}",
			})))
			assert.Equal(t, tc.want, r.clearing(r.client()), name)
		})
	}
}

func TestAPendingOverrideThatOnlyTheSystemCanClear(t *testing.T) {
	simulate(t, quirky(fakebmc.DeferredOverride), func(t *testing.T, r *fixture) {
		require.NoError(t, r.client().SetNetworkBoot(t.Context()))
		r.SetFault(under(settingsPath, always(http.StatusMethodNotAllowed)))
		assert.Equal(t, []string{settingsPath, fakebmc.SystemPath}, r.clearing(r.client()))
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
	})
}

func TestAnOverrideThatWasNeverReportedIsStillCleared(t *testing.T) {
	for name, tc := range map[string]struct {
		config        fakebmc.Config
		boots, writes bool
	}{
		"one-time, and unused": {quirky(), false, true},
		"one-time, and used":   {quirky(), true, false},
		"lasting":              {quirky(fakebmc.NoOnce), true, true},
	} {
		simulate(t, tc.config, func(t *testing.T, r *fixture) {
			r.SetFault(editing(`"BootSourceOverrideTarget":"Pxe"`, `"BootSourceOverrideTarget":"None"`))
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()))
			if tc.boots {
				require.NoError(t, c.PowerOn(t.Context()))
			}
			assert.Equal(t, tc.writes, len(r.clearing(c)) > 0, name)
			assert.Equal(t, fakebmc.BootDisk, r.NextBoot(), name)
			assert.Empty(t, r.clearing(c), name)
		})
	}
}
