// Package debian fetches the Debian packages that images are made of. It needs
// no root, checks every download against Debian's keys, and keeps its own apt
// state, so it behaves the same on a Debian and on an Ubuntu host.
package debian

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/process"
)

// The Debian releases that images draw on.
const (
	Bookworm = "bookworm"
	Trixie   = "trixie"
)

// mirrorVariable names a mirror to use in place of mmdebstrap's default.
const mirrorVariable = "B7LAB_DEBIAN_MIRROR"

// keyring is where the debian-archive-keyring package puts Debian's keys.
var keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// mmdebstrapArgs returns the end of an mmdebstrap command line that builds
// suite for amd64 at target: Debian's keyring, the suite, the target and, if
// $B7LAB_DEBIAN_MIRROR is set, that mirror. Put any other options before it.
func mmdebstrapArgs(suite, target string) ([]string, error) {
	if _, err := os.Stat(keyring); err != nil {
		return nil, fmt.Errorf("cannot read Debian's keys (%w); install debian-archive-keyring", err)
	}
	args := []string{"--architectures=amd64", "--keyring=" + keyring, suite, target}
	if mirror := strings.TrimSpace(os.Getenv(mirrorVariable)); mirror != "" {
		args = append(args, mirror)
	}
	return args, nil
}

// Packages returns a cached directory in which the named packages of a suite are
// unpacked, without their dependencies and without running their scripts.
func Packages(ctx context.Context, c cache.Dir, suite string, names ...string) (dir string, err error) {
	return packages(ctx, c, suite, names)
}

// Firmware is Packages with Debian's non-free-firmware component as well.
func Firmware(ctx context.Context, c cache.Dir, suite string, names ...string) (dir string, err error) {
	if dir, err = packages(ctx, c, suite, names, "--components=main,non-free-firmware"); err != nil {
		return "", fmt.Errorf("fetching firmware, for which the mirror must have the component non-free-firmware: %w", err)
	}
	return dir, nil
}

func packages(ctx context.Context, c cache.Dir, suite string, names []string, options ...string) (dir string, err error) {
	names = slices.Sorted(slices.Values(names))
	key := cache.Key{Name: "debian-" + names[0], Values: append([]string{suite}, names...)}
	return c.Get(ctx, key, func(dir string) error {
		return withApt(ctx, suite, dir, func(a apt) error { return a.unpack(ctx, dir, names...) }, options...)
	})
}

// apt is a private apt state, with package lists that are fresh and verified.
type apt struct{ root string }

// withApt calls use with an apt state that lives in a hidden directory of parent.
//
// mmdebstrap makes it, because it knows the mirrors and the layout of each
// release. It is asked to extract no package, so no maintainer script runs, and
// its chrootless mode is harmless even for root.
func withApt(ctx context.Context, suite, parent string, use func(apt) error, options ...string) (err error) {
	scratch, err := filepath.Abs(filepath.Join(parent, ".apt"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	// An empty directory of keys, so that apt trusts none of the host's own.
	noKeys := filepath.Join(scratch, "keys")
	if err := os.MkdirAll(noKeys, 0o755); err != nil {
		return err
	}
	a := apt{root: filepath.Join(scratch, "root")}
	source, err := mmdebstrapArgs(suite, a.root)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{
		"--mode=chrootless", "--variant=extract", "--format=directory",
		"--skip=check/chrootless", "--skip=cleanup", "--keyring=" + noKeys,
		`--aptopt=Acquire::Languages "none"`, `--aptopt=Acquire::Retries "3"`,
		`--setup-hook=cp "$MMDEBSTRAP_APT_CONFIG" "$1/apt.conf"`,
	}, options, source)
	if _, err := run(ctx, scratch, nil, "mmdebstrap", args...); err != nil {
		return downloadError("the package lists of Debian "+suite, err)
	}
	return use(a)
}

func (a apt) run(ctx context.Context, tool string, args ...string) (string, error) {
	return run(ctx, a.root, []string{"APT_CONFIG=" + filepath.Join(a.root, "apt.conf")}, tool, args...)
}

func (a apt) unpack(ctx context.Context, dir string, names ...string) error {
	if _, err := a.run(ctx, "apt-get", append([]string{"--quiet", "download", "--"}, names...)...); err != nil {
		return downloadError(strings.Join(names, ", "), err)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, _ := fs.Glob(os.DirFS(a.root), "*.deb") // Only a bad pattern can fail.
	for _, file := range files {
		if _, err := a.run(ctx, "dpkg-deb", "--extract", file, dir); err != nil {
			return fmt.Errorf("cannot unpack %s; see that %s has room: %w", file, dir, err)
		}
	}
	return nil
}

func downloadError(what string, err error) error {
	if errors.Is(err, errMissingTool) || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("cannot download %s; check the network and that debian-archive-keyring is up to date, or set %s to a mirror that you can reach: %w",
		what, mirrorVariable, err)
}

var errMissingTool = errors.New("is not installed; `b7lab doctor` names the package to install")

const (
	// runTimeout is enough to download a kernel over a slow line.
	runTimeout = 30 * time.Minute
	// tailLines is how much of a failed tool's output its error shows.
	tailLines = 15
)

// run runs a tool in dir and returns its output, or an error that ends with the
// last lines of it.
func run(ctx context.Context, dir string, env []string, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = dir
	cmd.Env = append(append(os.Environ(), "LC_ALL=C"), env...)
	// The tools start others, so a cancelled run ends the whole group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second

	output, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return string(output), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s %w", tool, errMissingTool)
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s: %w", tool, ctx.Err())
	}
	return "", fmt.Errorf("%s: %w\n%s", tool, err, process.TailOf(bytes.NewReader(bytes.TrimSpace(output)), tailLines))
}
