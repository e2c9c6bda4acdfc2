package doctor

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/hostdeps/hostdepstest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// fixture is a machine that has just what its lab needs, until a test changes it.
type fixture struct {
	machine
	needs Needs
	files fstest.MapFS
	disks map[string]fileSystem
}

func newFixture() *fixture {
	f := &fixture{
		needs: Needs{Spec: state.Spec{Tools: "/src/bin", Hosts: state.DefaultHosts(3), Cache: "/cache"}},
		disks: map[string]fileSystem{state.Root: {1, 5*gib + 256*mib}, "/cache": {2, CacheDisk}},
	}
	f.machine = machine{hasKVM: true, fileSystemOf: func(directory string) (fileSystem, error) {
		if disk, found := f.disks[directory]; found {
			return disk, nil
		}
		return fileSystem{}, syscall.ENOTDIR
	}}
	f.Host, f.files = hostdepstest.Debian()
	f.files["dev/net/tun"] = &fstest.MapFile{Mode: fs.ModeDevice | fs.ModeCharDevice}
	f.write("proc/meminfo", "MemTotal:       16000000 kB\nMemFree:  100 kB\nMemAvailable:    5636096 kB\n")
	f.write("proc/sys/fs/inotify/max_user_instances", "128\n")
	f.write("proc/sys/fs/inotify/max_user_watches", "8192\n")
	f.write("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids\n")
	for _, name := range tools.Required() {
		f.write("src/bin/"+name, "content")
	}
	return f
}

func TestACheckoutNeedsOnlyWhatTheDemoHasBuilt(t *testing.T) {
	f := newFixture()
	for _, name := range tools.ForClusters() {
		delete(f.files, "src/bin/"+name)
	}
	needs := Needs{Spec: state.Spec{Tools: "/src/bin"}}
	assert.NotEqual(t, Failure, checkHelperFiles(f.machine, needs).Status)
	f.write("src/bin/"+tools.InstallMark, "")
	assert.Contains(t, checkHelperFiles(f.machine, needs).Detail, "lacks tools/coredns")
}

func (f *fixture) write(name, content string) { f.files[name] = &fstest.MapFile{Data: []byte(content)} }

// install makes the tools an installed copy, whose sushy-tools serves these Pythons.
func (f *fixture) install(pythons ...string) {
	f.write("src/bin/"+tools.InstallMark, "")
	f.aptKnows = func(string) bool { return false }
	for _, python := range pythons {
		f.write("src/bin/tools/sushy/lib/"+python+"/site-packages/six.py", "")
	}
}

func (f *fixture) problems(ctx context.Context) []Result {
	return slices.DeleteFunc(run(ctx, f.machine, f.needs), func(r Result) bool { return r.Status == OK })
}

func TestMachinesThatAreReady(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"just enough of everything": func(*fixture) {},
		"root without sudo":         func(f *fixture) { f.isRoot = true; delete(f.files, "usr/bin/sudo") },
		"one file system":           func(f *fixture) { f.disks = map[string]fileSystem{state.Root: {1, 9 * gib}, "/cache": {1, 9 * gib}} },
		"another distribution":      func(f *fixture) { f.write("etc/os-release", "ID=fedora\n") },
		"an installed copy, and no means to make one": func(f *fixture) {
			f.install("python3.11", "python3.12")
			delete(f.files, "usr/lib/python3.11/ensurepip/__init__.py")
		},
		"no room for a node, and no host that could be one": func(f *fixture) {
			f.needs.Hosts = slices.Repeat([]state.Host{{MemoryMiB: 1024}}, 3)
		},
		"a fleet, with the inotify limit that the remedy sets": func(f *fixture) {
			f.needs.Sim = 1000
			f.write("proc/meminfo", "MemAvailable: 16000000 kB\n")
			f.write("proc/sys/fs/inotify/max_user_instances", "1024\n")
		},
		"cgroup v1": func(f *fixture) {
			delete(f.files, "sys/fs/cgroup/cgroup.controllers")
			for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
				f.write("sys/fs/cgroup/"+controller+"/cgroup.procs", "1\n")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			change(f)
			assert.Empty(t, f.problems(t.Context()))
		})
	}
}

func TestEachProblemNamesItsCauseAndRemedy(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fixture)
		// Detail and Remedy are parts of the real ones.
		want Result
	}{
		"Arm": {
			func(f *fixture) { f.Platform = "linux/arm64" },
			Result{"platform", Failure, "linux/arm64", "x86-64"},
		},
		"an old release": {
			func(f *fixture) { f.write("etc/os-release", "ID=debian\nVERSION_CODENAME=bullseye\n") },
			Result{"platform", Failure, "podman 4", "Debian 12"},
		},
		"no sudo": {
			func(f *fixture) { delete(f.files, "usr/bin/sudo") },
			Result{"privileges", Failure, "sudo is not installed", "run as root"},
		},
		"package on Debian": {
			func(f *fixture) { delete(f.files, "usr/sbin/nft") },
			Result{"packages", Failure, "missing nft", "make setup"},
		},
		"package elsewhere": {
			func(f *fixture) { delete(f.files, "usr/sbin/nft"); f.write("etc/os-release", "ID=fedora\n") },
			Result{"packages", Failure, "missing nft", "package manager: nft (Debian: nftables)"},
		},
		"absent and empty helper files": {
			func(f *fixture) { delete(f.files, "src/bin/manager"); f.write("src/bin/tools/etcd", "") },
			Result{"helper files", Failure, "/src/bin lacks manager, tools/etcd", "make setup build"},
		},
		"packages for an installed copy": {
			func(f *fixture) {
				f.install()
				for _, name := range []string{"nft", "libvirtd", "virtlogd"} {
					delete(f.files, "usr/sbin/"+name)
				}
			},
			Result{"packages", Failure, "missing nft", "sudo apt-get install --no-install-recommends --no-remove nftables libvirt-daemon"},
		},
		"a package that this release has split off, for root without sudo": {
			func(f *fixture) {
				f.install()
				f.isRoot, f.aptKnows = true, func(name string) bool { return name == "libvirt-daemon-log" }
				delete(f.files, "usr/bin/sudo")
				delete(f.files, "usr/sbin/virtlogd")
			},
			Result{"packages", Failure, "missing virtlogd", "; apt-get install --no-install-recommends --no-remove libvirt-daemon-log"},
		},
		"no Python for an installed copy": {
			func(f *fixture) {
				f.install("python3.11")
				f.files["src/bin/"+tools.SushyPython] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("nowhere")}
				delete(f.files, "usr/lib/python3/dist-packages/libvirt.py")
			},
			Result{"packages", Failure, "Python's libvirt module", "--no-remove python3-libvirt"},
		},
		"a damaged install": {
			func(f *fixture) { f.install(); delete(f.files, "src/bin/manager") },
			Result{"helper files", Failure, "lacks manager", "install b7lab again"},
		},
		"an install for other Pythons": {
			func(f *fixture) { f.install("python3.12", "python3.13") },
			Result{"helper files", Failure, "is for python3.12, python3.13, but /usr/bin/python3 is python3.11", "`make install` on this machine"},
		},
		"a checkout whose Python was upgraded": {
			func(f *fixture) { f.write("src/bin/tools/sushy/lib/python3.10/site-packages/six.py", "") },
			Result{"helper files", Failure, "is for python3.10", "make setup build"},
		},
		"one host too many": {
			func(f *fixture) { f.needs.Hosts = state.DefaultHosts(6); f.disks[state.Root] = fileSystem{1, 6 * gib} },
			Result{"memory", Failure, "5.4 GiB available, 5.8 GiB needed", "free 384 MiB of memory, or ask for fewer hosts with --hosts 5"},
		},
		"a second cluster": {
			func(f *fixture) {
				f.needs.Clusters, f.disks[state.Root] = 2, fileSystem{1, 9 * gib}
				f.write("proc/meminfo", "MemAvailable: 4063232 kB\n")
			},
			Result{"memory", Failure, "5.1 GiB needed", "free 1.2 GiB"},
		},
		"memory for tiny machines only": {
			func(f *fixture) { f.write("proc/meminfo", "MemAvailable: 4063232 kB\n") },
			Result{"memory", Warning, "3.9 GiB needed; a host takes up to 1.5 GiB more as a Kubernetes node", "free 1.5 GiB"},
		},
		"disk space for tiny machines only": {
			func(f *fixture) { f.disks[state.Root] = fileSystem{1, 4 * gib} },
			Result{"disk", Warning, "writes 1.2 GiB more as a Kubernetes node", "free 1.2 GiB"},
		},
		"the full inspector, asked for": {
			func(f *fixture) { f.needs.FullInspector = true },
			Result{"memory", Warning, "5.4 GiB needed; a host takes up to 1.0 GiB more", "free 1.0 GiB"},
		},
		"the full inspector, which one host brings to all": {
			func(f *fixture) { f.needs.Hosts[0].Firmware = state.UEFI },
			Result{"memory", Warning, "5.4 GiB needed", "free 1.0 GiB"},
		},
		"a host with much memory": {
			func(f *fixture) { f.needs.Hosts[2].MemoryMiB, f.needs.HostsFile = 2560, "lab.yaml" },
			Result{"memory", Failure, "5.9 GiB needed", "free 512 MiB of memory, or ask for fewer hosts or less memoryMiB in lab.yaml"},
		},
		"more disks than there is room for": {
			func(f *fixture) {
				f.needs.Hosts = slices.Repeat([]state.Host{{MemoryMiB: 256, Disks: []state.Disk{{SizeGiB: 1}, {SizeGiB: 1}}}}, 5)
			},
			Result{"disk", Failure, "5.8 GiB needed for /var/lib/b7lab", "free 512 MiB"},
		},
		"a large disk that could not be filled": {
			func(f *fixture) { f.needs.Hosts[0].Disks[0].SizeGiB, f.needs.HostsFile = 108, "lab.yaml" },
			Result{"disk", Warning, "take 100.0 GiB more", "lower sizeGiB in lab.yaml"},
		},
		"unknown memory": {
			func(f *fixture) { f.write("proc/meminfo", "MemTotal: 1 kB\n") },
			Result{"memory", Warning, "/proc/meminfo", "mount /proc"},
		},
		"full cache disk": {
			func(f *fixture) { f.disks["/cache"] = fileSystem{2, CacheDisk - 1} },
			Result{"disk", Failure, "3.5 GiB needed for /cache", "free 1 MiB on the file system of /cache"},
		},
		"room for either directory, but not for both": {
			func(f *fixture) { f.disks = map[string]fileSystem{state.Root: {1, 5 * gib}, "/cache": {1, 5 * gib}} },
			Result{"disk", Failure, "5.0 GiB free, 7.5 GiB needed", "free 2.5 GiB on the file system of /var/lib/b7lab and /cache"},
		},
		"a file in the cache's place": {
			func(f *fixture) { delete(f.disks, "/cache") },
			Result{"disk", Failure, "/cache: not a directory", "B7LAB_CACHE"},
		},
		"no tun device": {
			func(f *fixture) { delete(f.files, "dev/net/tun") },
			Result{"tun device", Failure, "/dev/net/tun", "modprobe tun"},
		},
		"memory controller off": {
			func(f *fixture) { f.write("sys/fs/cgroup/cgroup.controllers", "cpuset cpu pids\n") },
			Result{"cgroups", Failure, "needs: memory", "cgroup_disable"},
		},
		"no cgroups": {
			func(f *fixture) { delete(f.files, "sys/fs/cgroup/cgroup.controllers") },
			Result{"cgroups", Failure, "cpu, cpuset, memory, pids", "container"},
		},
		"few inotify instances": {
			func(f *fixture) { f.write("proc/sys/fs/inotify/max_user_instances", "127\n") },
			Result{"inotify", Failure, "127 instances", "sysctl"},
		},
		"few inotify watches": {
			func(f *fixture) { f.write("proc/sys/fs/inotify/max_user_watches", "8191\n") },
			Result{"inotify", Failure, "8191 watches", "sysctl"},
		},
		"the default inotify instances, and hosts that could be nodes": {
			func(f *fixture) { f.needs.Sim = 6; f.write("proc/meminfo", "MemAvailable: 16000000 kB\n") },
			Result{"inotify", Warning, "enough for 1 of the simulated hosts", "max_user_instances=1024"},
		},
		"no KVM": {
			func(f *fixture) { f.hasKVM = false },
			Result{"KVM", Warning, "slower", "VT-x"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			test.change(f)

			problems := f.problems(t.Context())

			require.Len(t, problems, 1)
			assert.Equal(t, test.want.Name, problems[0].Name)
			assert.Equal(t, test.want.Status, problems[0].Status)
			assert.Contains(t, problems[0].Detail, test.want.Detail)
			assert.Contains(t, problems[0].Remedy, test.want.Remedy)
		})
	}
}

func TestErrListsOnlyFailures(t *testing.T) {
	results := []Result{{"a", OK, "fine", ""}, {"b", Warning, "slow", "wait"}}
	require.NoError(t, Err(results))

	results = append(results, Result{"c", Failure, "broken", "fix it"}, Result{"d", Failure, "gone", "get it"})
	require.EqualError(t, Err(results), `this machine is not ready for a lab:
  c: broken
    Remedy: fix it
  d: gone
    Remedy: get it`)
}

func TestACancelledRunDoesNotPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, Err(newFixture().problems(ctx)), "context canceled")
}

func TestRunSeesTheRealMachine(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, tools.B7lab), []byte("content"), 0o755))

	err := Err(Run(t.Context(), Needs{Spec: state.Spec{Tools: dir, Hosts: []state.Host{{MemoryMiB: 1 << 30}}, Cache: dir}}))

	assert.ErrorContains(t, err, dir+" lacks manager, ")
	assert.ErrorContains(t, err, "1048578.1 GiB needed")
}

func TestFileSystemOf(t *testing.T) {
	dir := t.TempDir()
	parent, err := fileSystemOf(dir)
	require.NoError(t, err)
	assert.Positive(t, parent.free)

	missing, err := fileSystemOf(filepath.Join(dir, "not", "yet"))
	require.NoError(t, err)
	assert.Equal(t, parent.device, missing.device)

	file := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(file, nil, 0o644))
	for _, directory := range []string{file, filepath.Join(file, "below")} {
		_, err = fileSystemOf(directory)
		assert.ErrorIs(t, err, syscall.ENOTDIR)
	}
}
