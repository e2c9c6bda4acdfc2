package redfish

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

var (
	noPxe        = editing(`"Pxe",`, "")
	noBoot       = editing(`"Boot"`, `"Other"`)
	noReset      = editing("#ComputerSystem.Reset", "#Other")
	noPowerState = editing(`"PowerState"`, `"Other"`)
)

func TestWhatAServerLacksIsNamedBeforeAnyWrite(t *testing.T) {
	const pxe, reset, power = "boot target Pxe", "reset action", "power state"
	unlisted := editing("@Redfish.AllowableValues", "@Other")
	settings := func(boot string) fakebmc.Fault {
		return serving(map[string]string{settingsPath: `{"Boot":` + boot + "}"})
	}
	info := func(types string) fakebmc.Fault {
		return serving(map[string]string{
			fakebmc.SystemPath + "/ResetActionInfo": `{"Parameters":[{"Name":"ResetType","AllowableValues":[` + types + `]}]}`,
		})
	}
	for name, tc := range map[string]struct {
		quirk   fakebmc.Quirk
		fault   fakebmc.Fault
		missing []string
	}{
		"Pxe is not listed":      {"", noPxe, []string{pxe}},
		"no Boot":                {"", noBoot, []string{pxe}},
		"only a boot order":      {"", editing(`"Boot"`, `"Boot":{"BootOrder":["Boot0001"]},"Other"`), []string{pxe}},
		"it cannot be enabled":   {"", editing(`,"Once","Continuous"`, ""), []string{pxe}},
		"no Pxe in the settings": {fakebmc.SettingsOnly, both(unlisted, settings(`{"BootSourceOverrideTarget@Redfish.AllowableValues":["Cd"]}`)), []string{pxe}},
		"no Boot in either":      {fakebmc.SettingsOnly, both(noBoot, settings("null")), []string{pxe}},
		"no reset":               {"", noReset, []string{reset}},
		"no way on":              {"", editing(`["On",`, "["), []string{"powers it on"}},
		"no way off":             {fakebmc.ActionInfo, info(`"On","ForceRestart"`), []string{"powers it off"}},
		"no power state":         {"", noPowerState, []string{power}},
		"a null power state":     {"", editing(`"PowerState":"On"`, `"PowerState":null`), []string{power}},
		"an unknown power state": {"", editing(`"PowerState":"On"`, `"PowerState":"Unknown"`), []string{power}},
		"two things":             {"", both(noPxe, noReset), []string{pxe, reset}},

		"no lists":              {"", unlisted, nil},
		"empty lists":           {"", editing(`@Redfish.AllowableValues"`, `@Redfish.AllowableValues":[],"Other"`), nil},
		"a null override":       {"", editing(`"Boot"`, `"Boot":{"BootSourceOverrideTarget":null},"Other"`), nil},
		"other spellings":       {"", editing(`"Pxe"`, `"PXE"`, `["On",`, `["ON",`), nil},
		"Pxe in the settings":   {fakebmc.SettingsOnly, noPxe, nil},
		"Boot in the settings":  {fakebmc.SettingsOnly, noBoot, nil},
		"no settings yet":       {fakebmc.SettingsOnly, both(unlisted, under(settingsPath, fakebmc.Status(http.StatusNotFound))), nil},
		"unreadable ActionInfo": {fakebmc.ActionInfo, under("ActionInfo", fakebmc.Status(http.StatusNotFound)), nil},
		"only a button":         {fakebmc.ActionInfo, info(`"PushPowerButton"`), nil},
	} {
		simulateCase(t, name, running(quirky(tc.quirk)), tc.fault, func(t *testing.T, r *fixture) {
			system := r.probe()
			assert.Equal(t, "SN1", system.Details.SerialNumber, "the server is still known")
			err := checkBoot(t, r.client(), BootPlan{})
			assert.Empty(t, r.Writes())
			if tc.missing == nil {
				assert.Empty(t, system.BootProblem.Message)
				require.NoError(t, err)
				return
			}
			assert.Equal(t, system.BootProblem.Message, requireReason(t, err, infrav1.RedfishQueryFailedReason))
			for _, lack := range tc.missing {
				assert.Contains(t, system.BootProblem.Message, lack)
			}
		})
	}
}

func TestNoQuirkFailsTheNetworkBootCheck(t *testing.T) {
	simulateEachQuirk(t, func(t *testing.T, r *fixture, _ fakebmc.Quirk) {
		assert.NoError(t, checkBoot(t, r.client(), BootPlan{}))
	})
}

func TestAServerThatCannotBeBootedCanStillBeShutDown(t *testing.T) {
	for name, fault := range map[string]fakebmc.Fault{"Pxe": noPxe, "Boot": noBoot, "reset": noReset, "power state": noPowerState} {
		simulateCase(t, name, running(quirky()), fault, func(t *testing.T, r *fixture) {
			err := r.client().Shutdown(t.Context(), time.Now().Add(time.Minute))
			assert.Equal(t, name == "power state", err != nil, "without %s: %v", name, err)
			assert.False(t, r.PoweredOn(), name)
		})
	}
}

func TestAServerThatCannotBeBootedIsProbedSoonAndThenLessOften(t *testing.T) {
	simulatePool(t, quirky(), noPowerState, func(t *testing.T, p *poolFixture) {
		require.NotEmpty(t, p.after(0).System.BootProblem.Message)
		p.SetFault(nil)
		assert.Empty(t, p.after(firstBackoff).System.BootProblem.Message)

		p.SetFault(noPxe)
		p.after(time.Hour)
		before := p.requestsFor(serviceRoot + "/")
		p.after(2 * p.interval)
		assert.Equal(t, before+2, p.requestsFor(serviceRoot+"/"))
	})
}

// checkBoot returns the error of the check, or else its problem as one.
func checkBoot(t *testing.T, c *Client, plan BootPlan) error {
	problem, err := c.CheckBoot(t.Context(), plan)
	if err != nil {
		return err
	}
	return problem.Err()
}
