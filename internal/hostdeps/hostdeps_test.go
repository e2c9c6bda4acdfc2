package hostdeps_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/internal/hostdeps/hostdepstest"
)

func TestMissing(t *testing.T) {
	move := func(from, to string) func(fstest.MapFS) {
		return func(files fstest.MapFS) {
			for name, file := range files {
				if rest, ok := strings.CutPrefix(name, from); ok {
					delete(files, name)
					files[to+rest] = file
				}
			}
		}
	}
	for name, test := range map[string]struct {
		change func(fstest.MapFS)
		want   string
	}{
		"nothing":                            {func(fstest.MapFS) {}, ""},
		"Docker's runc":                      {move("usr/sbin/runc", "usr/bin/runc"), ""},
		"Fedora's netavark":                  {move("usr/lib/podman", "usr/libexec/podman"), ""},
		"Fedora's libvirt directory":         {move("usr/lib/x86_64-linux-gnu", "usr/lib64"), ""},
		"conmon in podman's place":           {move("usr/bin/conmon", "usr/libexec/podman/conmon"), ""},
		"the user's own gcc":                 {move("usr/bin/gcc", "home/me/bin/gcc"), ""},
		"a command that root would not find": {move("usr/bin/podman", "home/me/bin/podman"), "podman"},
		"a command":                          {func(f fstest.MapFS) { delete(f, "usr/bin/podman") }, "podman"},
		"a command of two lists":             {func(f fstest.MapFS) { delete(f, "usr/sbin/sgdisk") }, "sgdisk (Debian: gdisk)"},
		"a command that cannot run": {
			func(f fstest.MapFS) { f["usr/sbin/nft"].Mode = 0o644 },
			"nft (Debian: nftables)",
		},
		"a command that changed package": {
			func(f fstest.MapFS) { delete(f, "usr/sbin/virtlogd") },
			"virtlogd (Debian: libvirt-daemon-log or libvirt-daemon)",
		},
		"ensurepip of another Python only": {
			move("usr/lib/python3.11", "usr/lib/python3.9"),
			"Python's venv and ensurepip modules (Debian: python3-venv)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			host, files := hostdepstest.Debian()
			test.change(files)
			needs := slices.Concat(hostdeps.Lab(), hostdeps.Test(), hostdeps.E2E(), hostdeps.Lint())
			assert.Equal(t, test.want, hostdeps.Describe(host.Missing(needs)))
		})
	}
}

func TestABareMachineMeetsNoNeed(t *testing.T) {
	host := hostdeps.Host{Root: fstest.MapFS{}, Path: "/usr/bin"}
	assert.Len(t, host.Missing(hostdeps.Lab()), len(hostdeps.Lab()))
	assert.False(t, host.IsDebianLike())
}

func TestIsDebianLike(t *testing.T) {
	for release, want := range map[string]bool{
		"ID=debian\n":                               true,
		"ID=ubuntu\r\nID_LIKE=debian\r\n":           true,
		"ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n": true,
		"NAME=debian\nID=fedora\n":                  false,
		"ID='rocky'\nID_LIKE='rhel fedora'":         false,
	} {
		host := hostdeps.Host{Root: fstest.MapFS{"etc/os-release": {Data: []byte(release)}}}
		assert.Equal(t, want, host.IsDebianLike(), release)
	}
}

func TestWhichSystemsCanRunALab(t *testing.T) {
	for _, test := range []struct{ release, kernel, cause string }{
		{"ID=debian\nVERSION_CODENAME=bookworm", "6.1.0-37-amd64", ""},
		{"ID=debian\nVERSION_CODENAME=forky", "10.0", ""},
		{"ID=ubuntu\nUBUNTU_CODENAME=noble", "5.13.0", ""},
		{"ID=fedora", "", ""},
		{"ID=debian\nVERSION_CODENAME=bullseye", "6.1.0", "bullseye is too old"},
		{"ID=ubuntu\nPRETTY_NAME=\"Ubuntu 22.04.5 LTS\"\nUBUNTU_CODENAME=jammy", "6.8.0", "Ubuntu 22.04.5 LTS is too old"},
		{"ID=linuxmint\nID_LIKE=ubuntu\nVERSION_CODENAME=virginia\nUBUNTU_CODENAME=jammy", "6.8.0", "jammy is too old"},
		{"ID=debian\nVERSION_CODENAME=bookworm", "5.4.0-216-generic\n", "the kernel is 5.4.0-216-generic, but a lab needs 5.13"},
	} {
		host, files := hostdepstest.Debian()
		files["etc/os-release"].Data = []byte(test.release)
		files["proc/sys/kernel/osrelease"] = &fstest.MapFile{Data: []byte(test.kernel)}
		if unfit := host.UnfitToRun(); test.cause == "" {
			assert.Nil(t, unfit, test.release)
		} else if assert.NotNil(t, unfit, test.release) {
			assert.Contains(t, unfit.Cause, test.cause)
		}
	}
}
