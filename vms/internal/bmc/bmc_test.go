package bmc

import (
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

func read(t *testing.T, config Config, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(config.Dir, name))
	require.NoError(t, err)
	return string(content)
}

func TestTheFilesLetOnlyThePasswordIn(t *testing.T) {
	config, server := fakeEmulator(t)
	require.NoError(t, config.writeFiles())
	pair, err := tls.X509KeyPair([]byte(read(t, config, "tls.crt")), []byte(read(t, config, "tls.key")))
	require.NoError(t, err)
	user, hash, _ := strings.Cut(strings.TrimSpace(read(t, config, "htpasswd")), ":")
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/redfish/v1/Systems/1234", r.URL.Path)
		if name, password, _ := r.BasicAuth(); name != user || bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	server.StartTLS()

	require.NoError(t, config.probe(t.Context()))
	assert.Contains(t, read(t, config, "sushy.conf"), `SUSHY_EMULATOR_ALLOWED_INSTANCES = ["1234"]`)
	cmd := config.command()
	assert.NotContains(t, cmd.String()+strings.Join(cmd.Env, " ")+read(t, config, "sushy.conf")+hash, config.Password)

	config.Password = "guess"
	assert.ErrorContains(t, config.probe(t.Context()), "401")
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
	assert.Equal(t, "https://127.0.0.1", Config{Address: netip.MustParseAddrPort("127.0.0.1:443")}.url())
	assert.Equal(t, "https://[::1]:8443", Config{Address: netip.MustParseAddrPort("[::1]:8443")}.url())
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
