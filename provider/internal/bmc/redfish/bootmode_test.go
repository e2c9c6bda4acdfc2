package redfish

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func TestTheInspectorAndTheOSStartInTheMode(t *testing.T) {
	for _, quirk := range fakebmc.Quirks() {
		config := quirky(quirk)
		config.BootMode, config.ModeScope = "Legacy", fakebmc.OverrideBoots
		simulateCase(t, string(quirk), config, nil, func(t *testing.T, r *fixture) {
			r.conn.Address += fakebmc.SystemPath
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()))
			err := c.SetBootMode(t.Context(), infrav1.BootModeUEFI)
			if quirk == fakebmc.RefusesMode {
				assert.Contains(t, requireReason(t, err, infrav1.BootModeUnavailableReason), "spec.bootMode is UEFI")
				return
			}
			require.NoError(t, err)
			r.PowerOn()
			assert.Equal(t, "UEFI", r.StartedIn())

			time.Sleep(3 * fakebmc.DefaultLag) // The simulated clock passes POST.
			require.NoError(t, c.KeepBootMode(t.Context(), infrav1.BootModeUEFI))
			for range 2 {
				r.Restart(func() bool { return true })
				assert.Equal(t, "UEFI", r.StartedIn())
				require.NoError(t, c.ClearInspectorOverride(t.Context()))
			}
			assert.Equal(t, []string{fakebmc.BootNetwork, fakebmc.BootDisk, fakebmc.BootDisk}, r.Boots())
		})
	}
}

func TestTheModeIsSentOnlyIfItDiffers(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		c := r.client()
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.SetBootMode(t.Context(), ""))
		require.NoError(t, c.SetBootMode(t.Context(), infrav1.BootModeUEFI))
		require.NoError(t, c.KeepBootMode(t.Context(), infrav1.BootModeUEFI))
		require.NoError(t, c.KeepBootMode(t.Context(), infrav1.BootModeUEFI))
		require.Len(t, r.Writes(), 2)
		for _, write := range r.Writes() {
			assert.NotContains(t, write.Body, "Mode")
		}
	})
}

func TestABMCThatCannotGiveAModeIsRefusedUnwritten(t *testing.T) {
	const property = `"BootSourceOverrideMode"`
	for want, fault := range map[string]fakebmc.Fault{
		"has no BootSourceOverrideMode": editing(property, `"Other"`),
		"does not list that mode":       editing(property, `"BootSourceOverrideMode@Redfish.AllowableValues":["UEFI"],`+property),
	} {
		simulateCase(t, want, quirky(), fault, func(t *testing.T, r *fixture) {
			problem, err := r.client().CheckBoot(t.Context(), BootPlan{Mode: infrav1.BootModeLegacy})
			require.NoError(t, err)
			assert.Contains(t, requireReason(t, problem.Err(), infrav1.BootModeUnavailableReason), want)
			problem, err = r.client().CheckBoot(t.Context(), BootPlan{})
			require.NoError(t, err)
			assert.Zero(t, problem)
			assert.Empty(t, r.Writes())
		})
	}
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		assert.Contains(t, r.client().modeProblem(&computerSystem{}, infrav1.BootModeLegacy, new(true)).Message, "Secure Boot")
	})
}

func TestABMCWithNoLastingOverrideMustStillShowTheMode(t *testing.T) {
	onlyOnce := rejectingWrites(func(body string) int {
		if strings.Contains(body, "Continuous") {
			return http.StatusBadRequest
		}
		return 0
	})
	simulateCase(t, "once", quirky(), onlyOnce, func(t *testing.T, r *fixture) {
		assert.NoError(t, r.client().KeepBootMode(t.Context(), infrav1.BootModeUEFI))
		assert.ErrorIs(t, r.client().KeepBootMode(t.Context(), infrav1.BootModeLegacy), ErrModeNotKept)
	})
}
