package redfish

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

func (r *fixture) grant() *access.Grant {
	grant, err := access.Authorize(r.t.Context(), r.secrets, "ns", r.conn)
	require.NoError(r.t, err)
	return grant
}

// check returns the findings by their name, and the name of the first that has failed.
func (r *fixture) check() (byName map[string]Finding, failed string) {
	byName = map[string]Finding{}
	var names []string
	for _, finding := range r.reader().Check(r.t.Context(), r.grant()) {
		byName[finding.Check], names = finding, append(names, finding.Check)
		assert.Equal(r.t, finding.Verdict == Failed || finding.Verdict == Warning, finding.Remedy != "", "%+v", finding)
		assert.NotRegexp(r.t, password+"|tried again|tried only", finding.Detail+finding.Remedy)
		if finding.Verdict == Failed {
			failed = cmp.Or(failed, finding.Check)
		}
	}
	assert.Equal(r.t, "reach,TLS,login,system,identity,power,boot targets,virtual media,Secure Boot", strings.Join(names, ","))
	return byName, failed
}

func TestEachQuirkPassesTheChecksWithoutAWrite(t *testing.T) {
	simulateEachQuirk(t, func(t *testing.T, r *fixture, _ fakebmc.Quirk) {
		findings, failed := r.check()
		assert.Empty(t, failed, findings[failed])
		assert.Contains(t, findings["identity"].Detail, mac)
		assert.Empty(t, r.Writes())
	})
}

func TestACheckNamesWhatIsWrong(t *testing.T) {
	secureBoot := both(editing(`"Model"`, `"SecureBoot":{"@odata.id":"/redfish/v1/S"},"Model"`), serving(map[string]string{"/redfish/v1/S": `{"SecureBootEnable": true}`}))
	for name, tc := range map[string]struct {
		fault         fakebmc.Fault
		check         string
		verdict       Verdict
		text, skipped string
	}{
		"hung":           {fakebmc.Hang, "reach", Failed, "does not answer", "TLS"},
		"not HTTP":       {raw("SSH-2.0\r\n\r\n"), "reach", Failed, "scheme and port", "TLS"},
		"plain HTTP":     {nil, "TLS", Warning, "pin its certificate", ""},
		"refused":        {under("Systems", fakebmc.Status(http.StatusUnauthorized)), "login", Failed, "Correct the Secret", "system"},
		"no rights":      {under("Systems", fakebmc.Status(http.StatusForbidden)), "login", Failed, "the right", "system"},
		"not Redfish":    {fakebmc.Status(http.StatusNotFound), "system", Failed, "Check the address", "login"},
		"two systems":    {serving(map[string]string{systemsPath: `{"Members": ["/redfish/v1/Systems/1", "/redfish/v1/Systems/2"]}`}), "system", Failed, "Systems/2", "power"},
		"no MAC":         {editing("EthernetInterfaces", "Other"), "identity", Warning, "bootMACAddress", ""},
		"no identity":    {editing("EthernetInterfaces", "Other", "SN1", "N/A"), "identity", Warning, "unnoticed", ""},
		"no power-on":    {editing(`"On",`, ""), "power", Failed, "powers it on", ""},
		"no override":    {editing("BootSourceOverride", "Other"), "boot targets", Failed, "no boot override", ""},
		"only a CD":      {editing(`"Pxe"`, `"Cd"`), "boot targets", Warning, "virtual media", ""},
		"only a disk":    {editing(`"Pxe",`, "", `"Cd"`, `"Hdd"`), "boot targets", Failed, "Enable network boot", ""},
		"Secure Boot on": {secureBoot, "Secure Boot", Warning, "iPXE", ""},
	} {
		simulateCase(t, name, quirky(), tc.fault, func(t *testing.T, r *fixture) {
			findings, failed := r.check()
			found := findings[tc.check]
			assert.Equal(t, tc.verdict, found.Verdict, findings)
			assert.Contains(t, found.Detail+found.Remedy, tc.text)
			assert.Equal(t, map[Verdict]string{Failed: tc.check}[tc.verdict], failed)
			if tc.skipped != "" {
				assert.Equal(t, Skipped, findings[tc.skipped].Verdict)
			}
		})
	}
}

func TestACheckOfTLS(t *testing.T) {
	factory := issue(t, "idrac", -time.Hour, nil)
	findings, _ := showing(t, factory, factory).check()
	assert.Equal(t, Passed, findings["TLS"].Verdict)

	r := showing(t, issue(t, "idrac", -time.Hour, nil), factory)
	findings, failed := r.check()
	assert.Equal(t, "TLS", failed)
	assert.Contains(t, findings["TLS"].Remedy, access.Fingerprint(r.listener.Certificate()))
	assert.Empty(t, r.Requests())
}

func TestAReaderWritesOnlyItsLoginAndLogout(t *testing.T) {
	simulate(t, bySession(fakebmc.Sessions{ShowsAddress: true}), func(t *testing.T, r *fixture) {
		r.AddSession(fakebmc.Session{User: "admin", Type: "Redfish", Address: "::1"})
		findings, _ := r.check()
		assert.Contains(t, findings["login"].Detail, "By session")
		r.record()
		for _, write := range r.Writes() {
			assert.Contains(t, write.Path, fakebmc.SessionsPath)
		}
		assert.Len(t, r.OpenSessions(), 1, "the manager's")
	})
}

// record returns the text of a recording.
func (r *fixture) record() string {
	recorded, err := r.reader().Record(r.t.Context(), r.grant())
	require.NoError(r.t, err)
	var file bytes.Buffer
	require.NoError(r.t, recorded.Write(&file))
	return file.String()
}

func TestARecordingHasNothingOfItsSource(t *testing.T) {
	config := bySession(fakebmc.Sessions{}, fakebmc.AbsoluteLinks)
	config.SerialNumber, config.SKU, config.UUID = "CZ2D1X0ABC", "F54Q9Z3", "4c4c4544-0035-3410-8050-c6c04f319999"
	config.NICs = []fakebmc.NIC{{MAC: "b4:96:91:aa:bb:cc", IPv4: "203.0.113.77"}}
	simulate(t, config, func(t *testing.T, r *fixture) {
		var token string
		r.conn.Address += fakebmc.SystemPath
		r.SetFault(when(func(req *http.Request) bool { return req.Header.Get("X-Auth-Token") != "" }, func(w http.ResponseWriter, req *http.Request, bmc http.Handler) {
			token = req.Header.Get("X-Auth-Token")
			editing(`"Simulated server"`, fmt.Sprintf(`"R750 bmc1 %s admin %s cz2d1x0abc", "HostName": "db-primary"`, password, token))(w, req, bmc)
		}))
		file := strings.ToLower(r.record())
		assert.Contains(t, file, "r750")
		for _, private := range []string{config.SerialNumber, config.SKU, "c6c04f319999", "aa:bb:cc", "203.0.113", "bmc1", "db-primary", "admin", password, token} {
			assert.NotContains(t, file, strings.ToLower(private))
		}
	})
}

// inMemory is a BMC with no network before it.
type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	m.ServeHTTP(answer, r)
	return answer.Result(), nil
}

// replay puts a recording in front of the fixture's BMC.
func (r *fixture) replay(recorded *recording.Recording) *recording.Replay {
	replay, err := recording.NewReplay(recorded)
	require.NoError(r.t, err)
	r.conn.Address += replay.AddressPath()
	r.SetFault(func(w http.ResponseWriter, req *http.Request, bmc http.Handler) {
		replay.Handler(inMemory{bmc}).ServeHTTP(w, req)
	})
	return replay
}

// bootBehind takes a standard server through both kinds of boot, behind a recording.
func bootBehind(t *testing.T, recorded *recording.Recording) {
	t.Helper()
	other := fakebmc.Config{
		SerialNumber: "OTHER", UUID: "other", NICs: []fakebmc.NIC{{MAC: "52:54:00:00:00:0b"}}, PoweredOn: true, Media: &fakebmc.Media{},
	}
	simulate(t, other, func(t *testing.T, r *fixture) {
		nics := r.replay(recorded).NICs()
		details := r.probe().Details
		assert.Regexp(t, "^(OTHER|other)+$", details.SerialNumber+details.UUID)
		assert.ElementsMatch(t, []string{"52:54:00:00:00:0b"}[:min(nics, 1)], details.MACAddresses)

		c, ctx := r.client(), t.Context()
		require.NoError(t, c.ForceOff(ctx))
		require.NoError(t, c.SetNetworkBoot(ctx))
		require.NoError(t, c.PowerOn(ctx))

		require.NoError(t, c.ForceOff(ctx))
		require.NoError(t, c.InsertMedium(ctx, "https://manager.example/h.iso"))
		_, err := c.SetMediaBoot(ctx)
		require.NoError(t, err)
		require.NoError(t, c.PowerOn(ctx))
		_, err = c.EjectMedia(ctx, Ejection{File: "h.iso"})
		require.NoError(t, err)

		require.NoError(t, c.PowerDown(ctx, time.Now().Add(GracePeriod)))
		assert.Equal(t, []string{fakebmc.BootNetwork, fakebmc.BootMedium}, r.Boots())
		assert.Equal(t, fakebmc.BootDisk, r.NextBoot())
		assert.Empty(t, r.Medium())
		assert.False(t, r.PoweredOn())
	})
}

func TestTheRecordingOfEachQuirkBootsAnotherServer(t *testing.T) {
	for _, quirk := range fakebmc.Quirks() {
		t.Run(string(quirk), func(t *testing.T) {
			var file string
			config := quirky(quirk)
			config.Media = &fakebmc.Media{}
			simulate(t, config, func(_ *testing.T, r *fixture) { file = r.record() })
			recorded, err := recording.Read(strings.NewReader(file))
			require.NoError(t, err)
			bootBehind(t, recorded)
		})
	}
}

// The files are what Record wrote, so this also shows that a saved recording still opens.
func TestSavedRecordingsBootAnotherServer(t *testing.T) {
	for _, name := range []string{"fake-bmc", "sushy-emulator"} {
		t.Run(name, func(t *testing.T) {
			recorded, err := recording.Load("../../../../internal/recording/testdata/" + name + ".json")
			require.NoError(t, err)
			bootBehind(t, recorded)
		})
	}
}
