package redfish

import (
	"fmt"
	"net/http"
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
	for _, quirk := range fakebmc.Quirks() {
		simulate(t, quirky(quirk), func(t *testing.T, r *fixture) {
			r.conn.Address += fakebmc.SystemPath
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()), quirk)
			assert.Equal(t, fakebmc.BootNetwork, r.NextBoot(), quirk)
			require.NoError(t, c.ClearBootOverride(t.Context()), quirk)
			assert.Equal(t, fakebmc.BootDisk, r.NextBoot(), quirk)
		})
	}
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
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.config, func(t *testing.T, r *fixture) {
				r.SetFault(tc.fault)
				if err := r.client().SetNetworkBoot(t.Context()); tc.message == "" {
					require.NoError(t, err)
				} else {
					assert.Contains(t, requireReason(t, err, infrav1.RedfishQueryFailedReason), tc.message)
				}
				assert.Equal(t, tc.enabled, r.Override().Enabled)
			})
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
