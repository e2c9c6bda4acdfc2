package redfish

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

const mediaKey = wire.MediaKeyPrefix + "0123456789abcdef0123456789abcdef"

var (
	mediumURL = wire.MediaURL("https://127.0.0.1:1", "ns", "h", mediaKey)
	mediaPlan = BootPlan{MediumFile: wire.MediaFile("ns", "h")}
	ownMedium = Ejection{File: mediaPlan.MediumFile, Unnamed: true}
)

func withMedia(media fakebmc.Media, quirks ...fakebmc.Quirk) fakebmc.Config {
	config := quirky(quirks...)
	config.Media, config.SecureBoot = &media, new(true)
	return config
}

// mediaCycle boots a running server, which still holds the medium of its last run, and ejects again.
func mediaCycle(t *testing.T, quirks ...fakebmc.Quirk) {
	t.Helper()
	simulate(t, running(withMedia(fakebmc.Media{}, quirks...)), func(t *testing.T, r *fixture) {
		r.conn.Address += fakebmc.SystemPath
		r.SetMedium(strings.Replace(mediumURL, "0123", "3210", 1))
		c, ctx := r.client(), t.Context()
		problem, err := c.CheckBoot(ctx, mediaPlan)
		require.NoError(t, err)
		require.True(t, problem.Message == "" || problem.Unnamed && slices.Contains(quirks, fakebmc.ShowsNoName), problem.Message)

		require.NoError(t, c.ForceOff(ctx))
		ejected, err := c.EjectMedia(ctx, ownMedium)
		require.NoError(t, err)
		require.True(t, ejected)
		require.NoError(t, c.InsertMedium(ctx, mediumURL))
		require.Equal(t, mediumURL, r.Medium())
		lasting, err := c.SetMediaBoot(ctx)
		require.NoError(t, err)
		require.NoError(t, c.PowerOn(ctx))

		time.Sleep(5 * time.Minute) // The deployment, on the simulated clock.
		assert.Equal(t, []string{fakebmc.BootMedium}, r.Boots())
		assert.Equal(t, r.Override().Enabled == "Continuous", lasting)
		c = r.client()
		require.NoError(t, c.ClearBootOverride(ctx))
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
		for _, want := range []bool{true, false} {
			ejected, err = c.EjectMedia(ctx, ownMedium)
			require.NoError(t, err)
			assert.Equal(t, want, ejected)
		}
		assert.Empty(t, r.Medium())
		// A BMC that takes no override without a mode leaves no choice.
		needsMode := slices.ContainsFunc(quirks, func(q fakebmc.Quirk) bool { return q != fakebmc.RefusesMode && fakebmc.RefusesMode.Excludes(q) })
		assert.True(t, r.SecureBoot() || needsMode, "Secure Boot was turned off")
	})
}

func TestEachQuirkGivesOneBootFromTheMedium(t *testing.T) {
	for _, quirk := range fakebmc.Quirks() {
		t.Run(string(quirk), func(t *testing.T) { mediaCycle(t, quirk) })
	}
	t.Run("sushy-emulator", func(t *testing.T) {
		mediaCycle(t, fakebmc.AlwaysContinuous, fakebmc.CDNeedsMedium, fakebmc.ModeResetsSecureBoot)
	})
}

func TestQuirksTogetherGiveOneBootFromTheMedium(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 4)), fakebmc.Quirks()
	for range 12 {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var mix []fakebmc.Quirk
		for _, quirk := range all[:len(all)/3] {
			if !slices.ContainsFunc(mix, quirk.Excludes) {
				mix = append(mix, quirk)
			}
		}
		t.Run(string(mix[0]), func(t *testing.T) {
			t.Log(mix)
			mediaCycle(t, mix...)
		})
	}
}

func TestWhatKeepsAServerFromBootingIsNamedBeforeAnyWrite(t *testing.T) {
	const unavailable = infrav1.VirtualMediaUnavailableReason
	standard := withMedia(fakebmc.Media{})
	for name, test := range map[string]struct {
		config       fakebmc.Config
		fault        fakebmc.Fault
		plan         BootPlan
		reason, text string
	}{
		"media need no PXE target": {standard, editing(`"Pxe",`, ""), mediaPlan, "", ""},
		"no CD target":             {standard, editing(`,"Cd"]`, "]"), mediaPlan, infrav1.RedfishQueryFailedReason, "boot target Cd"},
		"no virtual media":         {quirky(), nil, mediaPlan, unavailable, "no virtual CD"},
		"no drive for a CD":        {standard, serving(map[string]string{fakebmc.SystemPath + "/VirtualMedia/CD1": `{"MediaTypes": ["USBStick"]}`}), mediaPlan, unavailable, "no virtual CD"},
		"Supermicro's licence":     {withMedia(fakebmc.Media{Unlicensed: fakebmc.HidesDrives}), nil, mediaPlan, unavailable, "no licence"},
		"HPE's licence":            {withMedia(fakebmc.Media{Unlicensed: fakebmc.NamesLicence}), nil, mediaPlan, unavailable, "no licence"},
		"a manager of two servers": {withMedia(fakebmc.Media{SharedManager: true}, fakebmc.MediaOnManager), nil, mediaPlan, unavailable, "several servers"},
		"HTTP without consent":     {standard, nil, BootPlan{MediumFile: mediaPlan.MediumFile, OverHTTP: true}, infrav1.CredentialsNotAuthorizedReason, "bmc-insecure-media"},
		"PXE under Secure Boot":    {standard, nil, BootPlan{}, infrav1.SecureBootNeedsVirtualMediaReason, "spec.bootMethod"},
		"Secure Boot with no keys": {standard, serving(map[string]string{fakebmc.SystemPath + "/SecureBoot": `{"SecureBootEnable": true, "SecureBootMode": "SetupMode"}`}), BootPlan{}, "", ""},
		"Secure Boot that fails":   {standard, under("SecureBoot", fakebmc.Status(http.StatusNotImplemented)), BootPlan{}, "", ""},
	} {
		simulateCase(t, name, test.config, test.fault, func(t *testing.T, r *fixture) {
			problem, err := r.client().CheckBoot(t.Context(), test.plan)
			require.NoError(t, err)
			assert.Equal(t, test.reason, problem.Reason)
			assert.Contains(t, problem.Message, test.text)
			assert.Empty(t, r.Writes())
		})
	}
}

func TestALicenceThatShowsOnlyAtTheInsertIsNamed(t *testing.T) {
	simulate(t, withMedia(fakebmc.Media{Unlicensed: fakebmc.OnlyAtAnInsert}), func(t *testing.T, r *fixture) {
		assert.Contains(t, requireReason(t, r.client().InsertMedium(t.Context(), mediumURL), infrav1.VirtualMediaUnavailableReason), "no licence")
		assert.Len(t, r.Writes(), 1)
	})
}

func TestOnlyTheHostsOwnMediumIsEjected(t *testing.T) {
	for name, test := range map[string]struct {
		medium string
		quirks []fakebmc.Quirk
	}{
		"an operator's":  {"https://127.0.0.1:1/tools.iso", nil},
		"another host's": {wire.MediaURL("https://127.0.0.1:1", "ns", "other", mediaKey), []fakebmc.Quirk{fakebmc.ShowsOnlyName}},
		"an unnamed one": {mediumURL, []fakebmc.Quirk{fakebmc.ShowsNoName}},
	} {
		simulateCase(t, name, withMedia(fakebmc.Media{}, test.quirks...), nil, func(t *testing.T, r *fixture) {
			r.SetMedium(test.medium)
			c := r.client()
			requireReason(t, checkBoot(t, c, mediaPlan), infrav1.VirtualMediaInUseReason)
			_, err := c.EjectMedia(t.Context(), Ejection{File: mediaPlan.MediumFile})
			require.NoError(t, err)
			require.Empty(t, r.Writes())

			_, err = c.EjectMedia(t.Context(), Ejection{Foreign: true})
			require.NoError(t, err)
			assert.Empty(t, r.Medium())
		})
	}
}

func TestADriveThatOnlySeemsToHoldOurMediumIsLeftAlone(t *testing.T) {
	const cd, unnamed = `{"MediaTypes": ["CD"], "Inserted": true`, `{"MediaTypes": ["CD"], "Inserted": true}`
	for name, test := range map[string]struct {
		other, ours string
		quirks      []fakebmc.Quirk
		ejects      bool
	}{
		"an unnamed medium beside ours":         {unnamed, mediumURL, nil, true},
		"one of two unnamed media":              {unnamed, mediumURL, []fakebmc.Quirk{fakebmc.ShowsNoName}, false},
		"a console's medium under our old name": {cd + `, "ConnectedVia": "Applet", "ImageName": "` + mediaPlan.MediumFile + `"}`, "", nil, false},
		"another address under our old name":    {cd + `, "Image": "https://127.0.0.1:1/tools.iso", "ImageName": "` + mediaPlan.MediumFile + `"}`, "", nil, false},
	} {
		config := withMedia(fakebmc.Media{}, append(test.quirks, fakebmc.RefusingDrive)...)
		simulateCase(t, name, config, serving(map[string]string{fakebmc.SystemPath + "/VirtualMedia/CD0": test.other}), func(t *testing.T, r *fixture) {
			r.SetMedium(test.ours)
			c := r.client()
			problem, err := c.CheckBoot(t.Context(), mediaPlan)
			require.NoError(t, err)
			assert.Equal(t, infrav1.VirtualMediaInUseReason, problem.Reason)
			assert.False(t, problem.Unnamed, "the host's record would stand in for consent")

			ejected, err := c.EjectMedia(t.Context(), ownMedium)
			assert.NoError(t, err)
			assert.Equal(t, test.ejects, ejected)
			for _, write := range r.Writes() {
				assert.NotContains(t, write.Path, "CD0")
			}
		})
	}
}

func TestADriveThatCannotBeReadDoesNotCountAsEmpty(t *testing.T) {
	simulateCase(t, "500", withMedia(fakebmc.Media{}), under("CD1", fakebmc.Status(http.StatusInternalServerError)), func(t *testing.T, r *fixture) {
		_, err := r.client().EjectMedia(t.Context(), ownMedium)
		requireReason(t, err, infrav1.RedfishQueryFailedReason)
	})
}

func TestAnInsertMayOutlastTheUsualTimeout(t *testing.T) {
	slow := func(context.Context, string) error {
		time.Sleep(4 * requestTimeout)
		return nil
	}
	simulate(t, withMedia(fakebmc.Media{Fetch: slow}), func(t *testing.T, r *fixture) {
		assert.NoError(t, r.client().InsertMedium(t.Context(), mediumURL))
	})
}

func TestAFailedInsertSaysWhyAndHidesTheKey(t *testing.T) {
	untrusted := func(context.Context, string) error { return errors.New("untrusted certificate") }
	simulate(t, withMedia(fakebmc.Media{Fetch: untrusted}, fakebmc.NeedsTransferMethod), func(t *testing.T, r *fixture) {
		message := requireReason(t, r.client().InsertMedium(t.Context(), mediumURL), infrav1.RedfishQueryFailedReason)
		assert.Contains(t, message, "untrusted certificate")
		assert.Contains(t, message, "/media/ns/h/[withheld]/")
		assert.NotContains(t, message, "0123456789")
	})
	ignores := when(func(r *http.Request) bool { return r.Method == http.MethodPost }, func(http.ResponseWriter, *http.Request, http.Handler) {})
	simulateCase(t, "accepted and ignored", withMedia(fakebmc.Media{}), ignores, func(t *testing.T, r *fixture) {
		assert.ErrorContains(t, r.client().InsertMedium(t.Context(), mediumURL), "its drive does not show it")
	})
}

func TestACommandThatYieldsDisplacesNoOther(t *testing.T) {
	p := newPoolFixture(t, nil)
	p.awaitObservation()
	command := func(id string, run func(context.Context, *Client) error) Command {
		return Command{ID: id, Guard: anyServer, Run: run, Finished: func() {}}
	}
	release := make(chan struct{})
	first := command("first", func(ctx context.Context, _ *Client) error {
		<-release
		return ctx.Err()
	})
	second := command("second", func(context.Context, *Client) error { return nil })
	second.Yields = true
	_, _ = p.pool.Do(p.key, first)
	done, _ := p.pool.Do(p.key, second)
	require.False(t, done)
	p.pool.mu.Lock()
	assert.Equal(t, first.ID, p.pool.workers[p.key].command.ID)
	p.pool.mu.Unlock()
	close(release)
	assert.NoError(t, p.awaitOutcome(second))
}
