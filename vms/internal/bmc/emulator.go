// Package bmc gives a libvirt domain a Redfish service: a sushy-emulator that
// knows only that domain, behind TLS and a password.
package bmc

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/beskar7-lab/beskar7/internal/process"
)

// probeLimit bounds one request to an emulator that is starting.
const probeLimit = time.Minute

// Config describes an emulator.
type Config struct {
	// Python is an interpreter that can import sushy_tools and libvirt.
	Python string
	// Dir is for its settings, key and state.
	Dir string
	Log string
	// SystemID is the UUID of its domain in the libvirtd at LibvirtURI.
	SystemID   string
	LibvirtURI string

	Address   netip.AddrPort
	Username  string
	Password  string
	Authority *Authority
}

// Emulator is a started sushy-emulator.
type Emulator struct {
	config  Config
	process *process.Process
}

// Start starts an emulator, and returns when it has described its system.
func Start(ctx context.Context, config Config) (*Emulator, error) {
	if err := config.writeFiles(); err != nil {
		return nil, err
	}
	log, err := process.OpenLog(config.Log)
	if err != nil {
		return nil, err
	}
	cmd := config.command()
	cmd.Stdout = &stamper{out: log, now: time.Now}
	cmd.Stderr = cmd.Stdout
	p, err := process.Start("sushy-emulator", config.Log, cmd)
	if err != nil {
		_ = log.Close()
		return nil, err
	}
	go func() {
		<-p.Done()
		_ = log.Close()
	}()
	if err := p.Await(ctx, config.probe); err != nil {
		p.Kill()
		return nil, err
	}
	return &Emulator{config: config, process: p}, nil
}

// URL returns the origin of the Redfish service.
func (e *Emulator) URL() string { return e.config.url() }

// Running reports whether the emulator's process is alive.
func (e *Emulator) Running() bool { return e.process.Err() == nil }

// Kill ends the emulator. Its domain keeps running.
func (e *Emulator) Kill() { e.process.Kill() }

func (c Config) url() string {
	return "https://" + strings.TrimSuffix(c.Address.String(), ":443")
}

// settings is Python. Its paths are relative to Config.Dir.
const settings = `import logging
import libvirt

logging.basicConfig(level=logging.INFO, format="%%(message)s")
# Print no error that the emulator goes on to handle.
libvirt.registerErrorHandler(lambda *_: None, None)

SUSHY_EMULATOR_ALLOWED_INSTANCES = [%q]
SUSHY_EMULATOR_AUTH_FILE = "htpasswd"
SUSHY_EMULATOR_SSL_CERT = "tls.crt"
SUSHY_EMULATOR_SSL_KEY = "tls.key"
SUSHY_EMULATOR_STATE_DIR = "state"
`

func (c Config) writeFiles() error {
	certificate, key, err := c.Authority.issue(c.Address.Addr())
	if err != nil {
		return err
	}
	// The emulator checks the hash on every request. At the usual cost that
	// takes a quarter of a second.
	hash, err := bcrypt.GenerateFromPassword([]byte(c.Password), bcrypt.MinCost)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"sushy.conf": fmt.Appendf(nil, settings, c.SystemID),
		"htpasswd":   fmt.Appendf(nil, "%s:%s\n", c.Username, hash),
		"tls.crt":    certificate,
		"tls.key":    key,
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) command() *exec.Cmd {
	// As a module, so that the virtual environment may be moved. -B keeps root
	// from writing bytecode into it.
	cmd := exec.Command(c.Python, "-I", "-B", "-u", "-Wignore", "-m", "sushy_tools.emulator.main", //nolint:noctx // It outlives Start.
		"--config", "sushy.conf",
		"--interface", c.Address.Addr().String(),
		"--port", strconv.Itoa(int(c.Address.Port())),
		"--libvirt-uri", c.LibvirtURI)
	cmd.Dir = c.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + c.Dir, "FLASK_SKIP_DOTENV=1"}
	return cmd
}

// probe reads the system. The emulator redefines the domain on the first read,
// so this also keeps that from racing with a client's change of boot order.
func (c Config) probe(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url()+"/redfish/v1/Systems/"+c.SystemID, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.Username, c.Password)
	client := http.Client{
		Timeout: probeLimit,
		Transport: &http.Transport{
			TLSClientConfig:   &tls.Config{RootCAs: c.Authority.pool(), MinVersion: tls.VersionTLS12},
			DisableKeepAlives: true,
		},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", request.URL, response.Status)
	}
	return nil
}
