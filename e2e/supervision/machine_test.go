//go:build e2e && long

package supervision_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// asRoot runs one of the machine's own tools, and returns what it prints.
func asRoot(t *testing.T, args ...string) string {
	t.Helper()
	cmd := suite.Exec(t, suite.AsRoot(append([]string{"env", "PATH=" + hostdeps.Path()}, args...)...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%v", args)
	return string(out)
}

// volatile matches what changes by itself: lifetimes, counters and dated comments.
var volatile = regexp.MustCompile(`(?m)\d+sec|\[\d+:\d+\]|^#.*$`)

// machineSettings describes all that a lab must never change, even while it runs.
func machineSettings(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, command := range []string{
		"ip address", "ip route show table all", "ip -6 route show table all", "ip rule",
		"nft --stateless list ruleset", "iptables-legacy-save", "ip6tables-legacy-save",
		"sysctl net.ipv4.ip_forward vm.overcommit_memory kernel.panic kernel.panic_on_oops kernel.pid_max",
		"findmnt --list --output TARGET,SOURCE",
	} {
		found[command] = volatile.ReplaceAllString(asRoot(t, strings.Fields(command)...), "")
	}
	return found
}

// process is a line of ps.
type process struct {
	pid, parent int
	// identity tells it from a later process with the same ID.
	identity   string
	namespaces []string
	command    string
}

// processes lists what runs on the machine. A zombie has ended, and holds nothing.
func processes(t *testing.T) []process {
	t.Helper()
	var all []process
	for line := range strings.Lines(asRoot(t, "ps", "-eww", "-o", "stat=,pid=,ppid=,pidns=,mntns=,netns=,lstart=,args=")) {
		const commandField = 11
		fields := strings.Fields(line)
		if len(fields) <= commandField || strings.HasPrefix(fields[0], "Z") {
			continue
		}
		p := process{
			identity:   fields[1] + " " + strings.Join(fields[6:commandField], " "),
			namespaces: fields[3:6], command: strings.Join(fields[commandField:], " "),
		}
		p.pid, _ = strconv.Atoi(fields[1])
		p.parent, _ = strconv.Atoi(fields[2])
		all = append(all, p)
	}
	return all
}

// labProcesses are the supervisor and then its descendants.
type labProcesses []process

func isSupervisor(p process) bool {
	return strings.HasSuffix(p.command, " supervisor supervise "+suite.LabName)
}

// findLab finds the lab's processes without asking the lab. Each of programs must be
// among them, and none but the supervisor may share a namespace with the host.
func findLab(t *testing.T, programs ...string) labProcesses {
	t.Helper()
	all := processes(t)
	i := slices.IndexFunc(all, isSupervisor)
	require.GreaterOrEqual(t, i, 0, "no supervisor runs")
	found := labProcesses{all[i]}
	for i := 0; i < len(found); i++ {
		for _, p := range all {
			if p.parent == found[i].pid {
				found = append(found, p)
				for _, namespace := range found[0].namespaces {
					require.NotContains(t, p.namespaces, namespace, "shares a namespace with the host: %s", p.command)
				}
			}
		}
	}
	for _, program := range programs {
		assert.True(t, slices.ContainsFunc(found, func(p process) bool { return strings.Contains(p.command, program) }),
			"%s is not among the supervisor's descendants", program)
	}
	assert.GreaterOrEqual(t, len(labFiles(t)), 2, "a lab has a directory and a cgroup")
	return found
}

func labFiles(t *testing.T) (all []string) {
	for _, pattern := range []string{"/var/lib/b7lab/", "/sys/fs/cgroup/b7lab-", "/sys/fs/cgroup/*/b7lab-"} {
		found, err := filepath.Glob(pattern + suite.LabName)
		require.NoError(t, err)
		all = append(all, found...)
	}
	return all
}

// assertGone checks for every process, cgroup and file of the lab. Its namespaces
// cannot be looked for, as the kernel reuses their numbers at once. But they last
// only as long as a process or a mount holds them, and withoutLab compares the mounts.
func assertGone(t *testing.T, ran labProcesses) {
	t.Helper()
	for _, p := range processes(t) {
		assert.False(t, isSupervisor(p) || slices.ContainsFunc(ran, func(was process) bool { return was.identity == p.identity }), "left running: %s", p.command)
	}
	assert.Empty(t, labFiles(t))
}
