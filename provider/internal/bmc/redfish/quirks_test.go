package redfish

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// cycle takes a running server through all that a machine does with it.
func cycle(t *testing.T, quirks ...fakebmc.Quirk) {
	t.Helper()
	config := running(quirky(quirks...))
	config.NICs = append(config.NICs, fakebmc.NIC{MAC: "52:54:00:00:00:0b"})
	simulate(t, config, func(t *testing.T, r *fixture) {
		if slices.Contains(quirks, fakebmc.GPUBoard) {
			r.conn.Address += fakebmc.SystemPath
		}
		c, ctx := r.client(), t.Context()
		system, err := c.probe(ctx)
		require.NoError(t, err)
		assert.Equal(t, "On", system.PowerState)
		assert.Equal(t, []string{mac, "52:54:00:00:00:0b"}, system.Details.MACAddresses)
		assert.Empty(t, system.IPs)

		require.NoError(t, c.ForceOff(ctx))
		require.False(t, r.PoweredOn())
		require.NoError(t, c.SetNetworkBoot(ctx))
		require.NoError(t, c.PowerOn(ctx))
		off, err := c.IsOff(ctx)
		require.NoError(t, err)
		assert.False(t, off)

		time.Sleep(5 * time.Minute) // The deployment, on the simulated clock.
		c = r.client()
		require.NoError(t, c.ClearBootOverride(ctx))
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
		require.True(t, r.PoweredOn())

		require.NoError(t, c.Shutdown(ctx, time.Now().Add(90*time.Second)))
		assert.False(t, r.PoweredOn())
		assert.Equal(t, []string{fakebmc.BootNetwork}, r.Boots())
		assert.Equal(t, "UEFI", r.BootMode())
		if !slices.Contains(quirks, fakebmc.NoGracefulShutdown) {
			assert.NotEqual(t, "ForceOff", r.Resets()[len(r.Resets())-1], "the OS obeyed")
		}
	})
}

func TestEachQuirkGivesOneNetworkBoot(t *testing.T) {
	t.Run("none", func(t *testing.T) { cycle(t) })
	for _, quirk := range fakebmc.Quirks() {
		t.Run(string(quirk), func(t *testing.T) { cycle(t, quirk) })
	}
}

// Each mix has as many quirks as one BMC can, and together they have them all.
func TestManyQuirksTogetherGiveOneNetworkBoot(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), fakebmc.Quirks()
	for untried := fakebmc.Quirks(); len(untried) > 0; {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var mix []fakebmc.Quirk
		for _, quirk := range slices.Concat(untried[:1], all) {
			if !slices.Contains(mix, quirk) && !slices.ContainsFunc(mix, quirk.Excludes) {
				mix = append(mix, quirk)
			}
		}
		t.Run(string(mix[0]), func(t *testing.T) {
			t.Log(mix)
			cycle(t, mix...)
		})
		untried = slices.DeleteFunc(untried, func(quirk fakebmc.Quirk) bool { return slices.Contains(mix, quirk) })
	}
}
