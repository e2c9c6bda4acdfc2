package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

//go:embed no-services.sh
var noServices []byte

// preparePackages makes sure of root, and returns what installs the packages that meet the missing needs.
func (s *setup) preparePackages(ctx context.Context, missing []hostdeps.Need) (install func() error, err error) {
	if len(missing) == 0 {
		return func() error { return nil }, nil
	}
	list := hostdeps.Describe(missing)
	var sudo []string
	switch {
	case !s.host.IsDebianLike():
		return nil, fmt.Errorf("packages are installed for you only on Debian and Ubuntu; install these and try again: %s", list)
	case s.isRoot:
		s.say("missing: %s", list)
	case s.unattended:
		return nil, fmt.Errorf("nobody is here to answer sudo; run make setup in a terminal, which installs: %s", list)
	case s.host.Command("sudo") == "":
		return nil, fmt.Errorf("sudo is not installed; have root install these and try again: %s", list)
	default:
		s.say("missing: %s", list)
		s.say("using sudo to run apt-get, which will remove no package and start no service")
		sudo = []string{"sudo"}
	}
	asRoot := func(args ...string) error {
		_, err := s.run(ctx, cmd(slices.Concat(sudo, []string{"env"}, args)...))
		return err
	}

	stubs, err := s.writeStubs()
	if err != nil {
		return nil, err
	}
	// A shell would skip a stub that root cannot run, as on an NFS home, and run the real command.
	if err := asRoot("PATH="+stubs, "invoke-rc.d"); err != nil {
		return nil, fmt.Errorf("cannot run a script in %s as root; install these yourself and try again: %s\n%w", stubs, list, err)
	}
	return func() error { return s.installPackages(ctx, missing, stubs, asRoot) }, nil
}

func (s *setup) installPackages(ctx context.Context, missing []hostdeps.Need, stubs string, asRoot func(...string) error) error {
	s.say("updating the package lists")
	if err := asRoot("apt-get", "update"); err != nil {
		// One dead third-party source fails the update, but not the installation.
		s.say("warning: going on with the lists at hand: %v", err)
	}
	known := func(name string) bool {
		// A name that is only mentioned by other packages gives no record.
		record, err := s.run(ctx, cmd("apt-cache", "show", name))
		return err == nil && strings.Contains(record, "Package: ")
	}
	var packages []string
	for _, need := range missing {
		packages = appendNew(packages, need.Package(known))
	}
	s.say("installing the packages %s", strings.Join(packages, ", "))
	err := asRoot(append([]string{
		"DEBIAN_FRONTEND=noninteractive",
		"NEEDRESTART_SUSPEND=1", // or else Ubuntu restarts services whose libraries changed
		"apt-get", "install", "--yes", "--no-install-recommends", "--no-remove",
		"-o", "DPkg::Path=" + stubs + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"-o", "DPkg::Lock::Timeout=300",
		"-o", "DPkg::Options::=--force-confold",
	}, packages...)...)
	if err != nil {
		return err
	}
	if still := s.host.Missing(missing); len(still) > 0 {
		return fmt.Errorf("still missing after apt-get; reinstall these and try again: %s", hostdeps.Describe(still))
	}
	return nil
}

// writeStubs returns a directory of commands that keep packages from enabling
// or starting services, as podman's and libvirt's would. Unlike a
// policy-rc.d it changes nothing outside the checkout, even if we are killed.
func (s *setup) writeStubs() (string, error) {
	dir := s.box.scratch("stand-ins")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	for _, name := range []string{"deb-systemd-helper", "deb-systemd-invoke", "invoke-rc.d", "update-rc.d"} {
		if err := os.WriteFile(filepath.Join(dir, name), noServices, 0o755); err != nil {
			return "", err
		}
	}
	return dir, nil
}
