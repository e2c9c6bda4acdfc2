package bmc

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/internal/filetest"
)

// fakeEmulator returns a Config and a server, not yet started, that holds its address.
func fakeEmulator(t *testing.T) (Config, *httptest.Server) {
	t.Helper()
	authority, err := ca.New("test")
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	return Config{
		Python:    filepath.Join(dir, "python"),
		Dir:       filepath.Join(dir, "bmc"),
		Log:       filepath.Join(dir, "bmc.log"),
		SystemID:  "1234",
		Address:   netip.MustParseAddrPort(server.Listener.Addr().String()),
		Username:  "admin",
		Password:  "open sesame",
		Authority: authority,
	}, server
}

// started returns an emulator whose process only waits. A stand-in answers for
// it, and reads the password file for every request as sushy-emulator does.
func started(t *testing.T) *Emulator {
	config, server := fakeEmulator(t)
	require.NoError(t, os.WriteFile(config.Python, []byte("#!/bin/sh\nexec sleep 600\n"), 0o700))
	require.NoError(t, config.writeFiles())
	pair, err := tls.LoadX509KeyPair(filepath.Join(config.Dir, "tls.crt"), filepath.Join(config.Dir, "tls.key"))
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/redfish/v1/Systems/1234", r.URL.Path)
		user, hash, _ := strings.Cut(strings.TrimSpace(filetest.Read(t, config.Dir, "htpasswd")), ":")
		if name, password, _ := r.BasicAuth(); name != user || bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	server.StartTLS()
	e, err := Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(e.Kill)
	return e
}

func TestTheFilesLetOnlyThePasswordIn(t *testing.T) {
	config := started(t).Config()
	settings := filetest.Read(t, config.Dir, "sushy.conf")
	assert.Contains(t, settings, `SUSHY_EMULATOR_ALLOWED_INSTANCES = ["1234"]`)
	cmd := config.command()
	assert.NotContains(t, cmd.String()+strings.Join(cmd.Env, " ")+settings+filetest.Read(t, config.Dir, "htpasswd"), config.Password)

	require.NoError(t, config.probe(t.Context()))
	config.Password = "guess"
	assert.ErrorContains(t, config.probe(t.Context()), "401")
}

func TestKillAndRestartMayBeRepeated(t *testing.T) {
	e := started(t)
	first := e.process.Load()
	defer first.Kill()
	require.NoError(t, e.Restart(t.Context()))
	assert.Same(t, first, e.process.Load())

	e.Kill()
	e.Kill()
	assert.False(t, e.Running())
	require.ErrorContains(t, first.Err(), "killed")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, e.Restart(ended), context.Canceled)
	assert.False(t, e.Running())
	require.NoError(t, e.Restart(t.Context()))
	assert.True(t, e.Running())
}

func TestANewPasswordCountsAtOnceAndOutlastsAKill(t *testing.T) {
	e := started(t)
	old := e.Config()
	require.NoError(t, e.SetPassword("another"))
	require.ErrorContains(t, old.probe(t.Context()), "401")
	require.NoError(t, e.Config().probe(t.Context()))

	require.Error(t, e.SetPassword(strings.Repeat("x", 73)))
	e.Kill()
	require.NoError(t, e.Restart(t.Context()))
	assert.Equal(t, "another", e.Config().Password)
}

func TestABrokenInstallationShowsPythonsError(t *testing.T) {
	config, _ := fakeEmulator(t)
	// A shell rejects Python's options, as a Python without sushy-tools would
	// reject the module.
	require.NoError(t, os.Symlink("/bin/sh", config.Python))
	_, err := Start(t.Context(), config)
	require.ErrorContains(t, err, "sushy-emulator: exited")
	assert.Regexp(t, `bmc.log:\n +\d{4}-\S+Z .*python`, err.Error())
}

func TestTheURLLeavesOutTheDefaultPort(t *testing.T) {
	assert.Equal(t, "https://127.0.0.1", Config{Address: netip.MustParseAddrPort("127.0.0.1:443")}.URL())
	assert.Equal(t, "https://[::1]:8443", Config{Address: netip.MustParseAddrPort("[::1]:8443")}.URL())
}

func TestTheLogHasOneTimeOnEachLine(t *testing.T) {
	var log strings.Builder
	s := &timestamper{out: &log, now: func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC) }}
	write := func(text string) {
		n, err := io.WriteString(s, text)
		require.NoError(t, err)
		require.Equal(t, len(text), n)
	}

	write("started\n127.0.0.1 - - [02/Jan/2030 03:04:05] \"\x1b[31m\x1b[1mGET /redfish")
	write(" HTTP/1.1\x1b[0m\" 401 -\nunfinished")
	assert.Equal(t, "2030-01-02T03:04:05.006Z started\n"+
		"2030-01-02T03:04:05.006Z 127.0.0.1 \"GET /redfish HTTP/1.1\" 401 -\n", log.String())

	write(strings.Repeat("x", maxLine))
	assert.Contains(t, log.String(), "unfinishedxxx", "an endless line is not held back")
}

func TestTheLogHasNoMediumsURL(t *testing.T) {
	for line, want := range map[string]string{
		"Virtual media placed into device Cd for system 1. Image https://m/media/KEY/a.iso inserted True": "Image [URL] inserted True",
		"Failed fetching image from URL HTTP://m/media/KEY/a.iso: got HTTP error 404":                     "URL [URL] got HTTP error 404",
		"HTTPSConnectionPool(host='m', port=1): Max retries exceeded with url: /media/KEY/a.iso (Caused":  "url: [URL] (Caused",
	} {
		var log strings.Builder
		_, err := io.WriteString(&timestamper{out: &log, now: time.Now}, line+"\n")
		require.NoError(t, err)
		assert.Contains(t, log.String(), want)
		assert.NotContains(t, log.String(), "KEY")
	}
}
