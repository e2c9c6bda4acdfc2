package redfish

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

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
	for _, quirk := range fakebmc.Quirks() {
		simulate(t, quirky(quirk), func(t *testing.T, r *fixture) {
			r.conn.Address += fakebmc.SystemPath
			c := r.client()
			require.NoError(t, c.SetNetworkBoot(t.Context()), quirk)
			require.NoError(t, c.PowerOn(t.Context()), quirk)
			lasting := quirk == fakebmc.NoOnce || quirk == fakebmc.AlwaysContinuous
			assert.Equal(t, lasting, len(r.clearing(c)) > 0, quirk)
			assert.Equal(t, fakebmc.BootDisk, r.NextBoot(), quirk)
		})
	}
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
