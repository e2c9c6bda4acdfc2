package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// withoutLibvirt returns a machine that gets libvirt back from apt-get install.
// Commands that contain the word failing fail.
func withoutLibvirt(t *testing.T, failing string) *fixture {
	f := newFixture(t)
	f.openBox(t)
	complete := maps.Clone(f.files)
	delete(f.files, "usr/sbin/libvirtd")
	delete(f.files, "usr/sbin/virtlogd")
	f.programs["env"] = func(c command) (string, error) {
		if slices.Contains(c.args, failing) {
			return "", errors.New(failing + " failed")
		}
		if slices.Contains(c.args, "install") {
			maps.Copy(f.files, complete)
		}
		return "", nil
	}
	f.programs["sudo"] = f.programs["env"]
	return f
}

func (f *fixture) installLabPackages(t *testing.T) error {
	install, err := f.preparePackages(t.Context(), f.host.Missing(hostdeps.Lab()))
	if err != nil {
		return err
	}
	return install()
}

func TestSudoIsAnnouncedBeforeItIsUsed(t *testing.T) {
	f := withoutLibvirt(t, "")
	require.NoError(t, f.installLabPackages(t))

	before, rest, _ := strings.Cut(f.transcript.String(), "$ sudo ")
	assert.Contains(t, before, "setup: using sudo to run apt-get")
	assert.Contains(t, rest, "NEEDRESTART_SUSPEND=1 apt-get install --yes --no-install-recommends --no-remove -o DPkg::Path="+f.box.scratch("stand-ins:"))
}

func TestRootUsesNoSudo(t *testing.T) {
	f := withoutLibvirt(t, "")
	f.isRoot = true
	require.NoError(t, f.installLabPackages(t))
	assert.NotContains(t, f.transcript.String(), "sudo")
}

func TestPackageNamesFollowTheRelease(t *testing.T) {
	for record, want := range map[string]string{
		"Package: libvirt-daemon-log\n": "confold libvirt-daemon libvirt-daemon-log\n",
		"":                              "confold libvirt-daemon\n",
	} {
		f := withoutLibvirt(t, "")
		f.programs["apt-cache"] = func(command) (string, error) { return record, nil }
		require.NoError(t, f.installLabPackages(t))
		assert.Contains(t, f.transcript.String(), want)
	}
}

func TestAFailedUpdateIsOnlyAWarning(t *testing.T) {
	f := withoutLibvirt(t, "update")
	require.NoError(t, f.installLabPackages(t))
	assert.Contains(t, f.transcript.String(), "warning: going on with the lists at hand: update failed")
}

func TestPackagesThatCannotBeInstalled(t *testing.T) {
	const list = "libvirtd (Debian: libvirt-daemon), virtlogd"
	for name, test := range map[string]struct {
		failing string
		change  func(*fixture)
		want    string
	}{
		"another distribution": {
			change: func(f *fixture) { f.files["etc/os-release"] = &fstest.MapFile{Data: []byte("ID=arch")} },
			want:   "only on Debian and Ubuntu; install these and try again: " + list,
		},
		"no sudo": {
			change: func(f *fixture) { delete(f.files, "usr/bin/sudo") },
			want:   "have root install these and try again: " + list,
		},
		"stand-ins that root cannot run": {failing: "invoke-rc.d", want: "install these yourself and try again: " + list},
		"apt-get fails":                  {failing: "install", want: "install failed"},
		"a package's file was deleted": {
			change: func(f *fixture) { f.programs["sudo"] = func(command) (string, error) { return "", nil } },
			want:   "reinstall these and try again: " + list,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := withoutLibvirt(t, test.failing)
			if test.change != nil {
				test.change(f)
			}
			require.ErrorContains(t, f.installLabPackages(t), test.want)
			assert.Len(t, f.host.Missing(hostdeps.Lab()), 2)
		})
	}
}

func TestStubsEnableAndStartNothingNew(t *testing.T) {
	// Debian's commands, faked by a script that knows one installed unit.
	const recorder = `#!/bin/sh
case "$*" in *debian-installed*old.service) exit 0 ;; *debian-installed*) exit 1 ;; esac
echo "${0##*/} $*"`
	system := t.TempDir()
	for _, name := range []string{"deb-systemd-helper", "deb-systemd-invoke", "invoke-rc.d", "update-rc.d"} {
		require.NoError(t, os.WriteFile(filepath.Join(system, name), []byte(recorder), 0o755))
	}
	f := newFixture(t)
	f.openBox(t)
	stubs, err := f.writeStubs()
	require.NoError(t, err)

	for line, want := range map[string]string{
		"deb-systemd-helper enable new.service":              "deb-systemd-helper update-state new.service\n",
		"deb-systemd-helper --user enable new.socket":        "deb-systemd-helper --user update-state new.socket\n",
		"deb-systemd-helper enable old.service":              "deb-systemd-helper enable old.service\n",
		"deb-systemd-helper --quiet was-enabled new.service": "deb-systemd-helper --quiet was-enabled new.service\n",
		"deb-systemd-invoke restart old.service":             "",
		"invoke-rc.d new start":                              "",
		"update-rc.d new defaults":                           "",
	} {
		got, err := runCommand(t.Context(), cmd("sh", "-c", line).withEnv("PATH="+stubs+":"+system))
		require.NoError(t, err)
		assert.Equal(t, want, got, line)
	}
}

func TestNobodyIsAskedForAPasswordUnderTilt(t *testing.T) {
	f := withoutLibvirt(t, "")
	f.unattended = true
	require.ErrorContains(t, f.installLabPackages(t), "run make setup in a terminal, which installs: libvirtd")
	assert.NotContains(t, f.transcript.String(), "$ sudo")
}
