package plugin

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

var server = fakebmc.Config{SerialNumber: "7XK42PQ", Manufacturer: "Evil\x1b[2J\u009b\u202e", NICs: []fakebmc.NIC{{MAC: "52:54:00:ab:cd:ef"}}}

func TestCheckAndRecordOnlyRead(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	good, locked := s.newBMC(server), s.newBMC(fakebmc.Config{Password: "another"})
	s.enroll(0, titles+"good,"+good.address+"\nlocked,"+locked.address, "--pin-certificates", "--yes")

	out := s.run(1, "check", "--all")
	assert.Regexp(t, `(?s)good \(1 of 2\).*ok +power.*locked \(2 of 2\).*failed +login .*Fix: .*skipped +power`, out)
	assert.Contains(t, out, "error: 1 of 2 BMCs will not work: locked")
	assert.Contains(t, s.run(0, "check", "good", "-o", "json"), `"works": true`)

	file := filepath.Join(t.TempDir(), "bmc.json")
	s.run(1, "record", "locked", "-o", file)
	assert.NoFileExists(t, file)
	s.run(0, "record", "good", "-o", file)
	_, err := recording.Load(file)
	require.NoError(t, err)
	assert.NotContains(t, filetest.Read(t, file), server.SerialNumber)
	for _, request := range good.Requests() {
		assert.Equal(t, http.MethodGet, request.Method)
	}
}

func TestAnAddressIsHeldToThePolicy(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	b := s.newBMC(server)
	fingerprint, before := access.Fingerprint(b.certificate.Leaf), s.versions()
	assert.Contains(t, s.run(1, "check", "127.0.0.1"), "add --credentials SECRET")
	assert.Regexp(t, "failed +credentials +Secret rack may not be sent to 127.0.0.2", s.run(1, "check", "127.0.0.2", "--credentials=rack"))
	assert.Regexp(t, "(?s)failed +TLS .*"+fingerprint, s.run(1, "check", b.address, "--credentials=rack"))
	assert.Contains(t, s.run(1, "check", b.address, "--credentials=rack", "--fingerprint=00"), "another fingerprint")
	s.run(1, "check", "https://admin:"+password+"@"+b.address, "--credentials=rack")
	s.run(1, "check", "https://admin:"+password+"@"+b.address)
	s.run(1, "check", b.address, "--credentials=rack", "--bmc-proxy=http://u:"+password+"@127.0.0.1:1")
	assert.Empty(t, b.Requests())

	assert.Contains(t, s.run(0, "check", b.address, "--credentials=rack", "--fingerprint", strings.ToLower(fingerprint)), "1 BMC will work")
	assert.Equal(t, before, s.versions())
}

func TestAWrongPasswordIsTriedOnceOnASharedBMC(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	b := s.newBMC(server)
	b.SetFault(fakebmc.Status(http.StatusUnauthorized))
	system := b.address + "/redfish/v1/Systems/"
	s.enroll(0, titles+"a,"+system+"1\nb,"+system+"2\nc,"+system+"3", "--pin-certificates", "--yes")
	s.run(1, "check", "a")
	once := len(b.Requests())
	require.NotZero(t, once)
	assert.Contains(t, s.run(1, "check", "--all"), "3 of 3 BMCs will not work")
	assert.Len(t, b.Requests(), 2*once)
}

func TestAHostNeedsWhatItsBootMethodNeeds(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	plain, secure := s.newBMC(server), s.newBMC(fakebmc.Config{SecureBoot: new(true)})
	s.enroll(0, "Name,BMC Address,Boot Method,Boot Mode\nplain,"+plain.address+",VirtualMedia,UEFI\nsecure,"+secure.address, "--pin-certificates", "--yes")
	assert.Regexp(t, "Boot method: +VirtualMedia\nBoot mode: +UEFI\n", s.run(0, "describe", "plain"))
	assert.Regexp(t, "failed +virtual media", s.run(1, "check", "plain"))
	assert.Regexp(t, "failed +Secure Boot", s.run(1, "check", "secure"))
	assert.Regexp(t, "warning +Secure Boot", s.run(0, "check", secure.address, "--credentials=rack"))
}

func TestAnInterruptedCommandLogsOut(t *testing.T) {
	s := newSerialSite(t, "127.0.0.1")
	b := s.newBMC(fakebmc.Config{Sessions: &fakebmc.Sessions{}})
	s.enroll(0, titles+"a,"+b.address, "--pin-certificates", "--yes")
	b.SetFault(func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if r.Method != http.MethodGet || r.Header.Get("X-Auth-Token") == "" {
			bmc.ServeHTTP(w, r)
			return
		}
		assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGINT))
		<-r.Context().Done()
	})
	for _, args := range [][]string{{"check", "a"}, {"record", "a", "-o-"}} {
		assert.Equal(t, "error: interrupted\n", s.run(1, args...))
		assert.Empty(t, b.OpenSessions())
	}
}
