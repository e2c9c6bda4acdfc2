// Package bmc gives a libvirt domain a Redfish service: a sushy-emulator that
// knows only that domain, behind TLS and a password.
package bmc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/internal/process"
)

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
	// SecureNVRAM is the template of UEFI variables by which it knows that Secure Boot is on.
	SecureNVRAM string

	Address   netip.AddrPort
	Username  string
	Password  string
	Authority *ca.Authority
}

// Emulator is a sushy-emulator that has been started.
type Emulator struct {
	// changing is held for the whole of a Restart, a Kill or a SetPassword.
	changing sync.Mutex
	config   atomic.Pointer[Config]
	process  atomic.Pointer[process.Process]
}

// Start starts an emulator, and returns when it has described its system.
func Start(ctx context.Context, config Config) (*Emulator, error) {
	if err := config.writeFiles(); err != nil {
		return nil, err
	}
	e := &Emulator{}
	e.config.Store(&config)
	if err := e.launch(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Emulator) launch(ctx context.Context) error {
	c := e.Config()
	log, err := process.OpenLog(c.Log)
	if err != nil {
		return err
	}
	cmd := c.command()
	cmd.Stdout = &timestamper{out: log, now: time.Now}
	cmd.Stderr = cmd.Stdout
	p, err := process.Start("sushy-emulator", c.Log, cmd)
	if err != nil {
		_ = log.Close()
		return err
	}
	go func() {
		<-p.Done()
		_ = log.Close()
	}()
	if err := p.Await(ctx, c.probe); err != nil {
		p.Kill()
		return err
	}
	e.process.Store(p)
	return nil
}

// Config returns the emulator's settings, with its present password.
func (e *Emulator) Config() Config { return *e.config.Load() }

// Running reports whether the emulator's process is alive.
func (e *Emulator) Running() bool { return e.process.Load().Err() == nil }

// Kill ends the emulator. Its domain keeps running.
func (e *Emulator) Kill() {
	e.changing.Lock()
	defer e.changing.Unlock()
	e.process.Load().Kill()
}

// Restart starts the emulator again, unless it is running.
func (e *Emulator) Restart(ctx context.Context) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	if e.Running() {
		return nil
	}
	return e.launch(ctx)
}

// SetPassword takes effect with the next request.
func (e *Emulator) SetPassword(password string) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	config := e.Config()
	config.Password = password
	if err := config.writePassword(); err != nil {
		return err
	}
	e.config.Store(&config)
	return nil
}

// URL returns the origin of the Redfish service.
func (c Config) URL() string {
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
SUSHY_EMULATOR_SECURE_BOOT_ENABLED_NVRAM = %q
`

func (c Config) writeFiles() error {
	certificate, key, err := c.Authority.Issue(c.Address.Addr().String())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"sushy.conf": fmt.Appendf(nil, settings, c.SystemID, c.SecureNVRAM),
		"tls.crt":    certificate,
		"tls.key":    key,
	} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return c.writePassword()
}

// writePassword replaces the file whole, since the emulator reads it for every request.
func (c Config) writePassword() error {
	// At the usual cost, each check would take a quarter of a second.
	hash, err := bcrypt.GenerateFromPassword([]byte(c.Password), bcrypt.MinCost)
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(filepath.Join(c.Dir, "htpasswd"), fmt.Appendf(nil, "%s:%s\n", c.Username, hash), 0o600)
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

const (
	timeLayout = "2006-01-02T15:04:05.000Z07:00"
	// maxLine is how much is held back while waiting for the end of a line.
	maxLine = 64 << 10
)

// noise matches colour codes, and the web server's own coarse timestamp.
var noise = regexp.MustCompile(`\x1b\[[0-9;]*m| - - \[[^]]*\]`)

// mediumURL matches where the emulator, or its HTTP client, names the image that it fetches.
// Whoever knows that URL can fetch the secrets on the medium.
var mediumURL = regexp.MustCompile(`(?i)(image |url:? )(?:https?://|/)\S+`)

// timestamper prefixes each line of the emulator's output with the time, and leaves out media's URLs.
type timestamper struct {
	out     io.Writer
	now     func() time.Time
	partial []byte
}

func (s *timestamper) Write(data []byte) (int, error) {
	s.partial = append(s.partial, data...)
	for {
		line, rest, whole := bytes.Cut(s.partial, []byte("\n"))
		if !whole && len(line) < maxLine {
			return len(data), nil
		}
		s.partial = rest
		line = mediumURL.ReplaceAll(line, []byte("${1}[URL]"))
		// A full disk must not stop the emulator, as a broken pipe would.
		_, _ = fmt.Fprintf(s.out, "%s %s\n", s.now().UTC().Format(timeLayout), noise.ReplaceAll(line, nil))
	}
}
