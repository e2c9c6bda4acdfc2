package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
)

func proc(t testing.TB, pid any, name string) string {
	content, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/", name))
	require.NoError(t, err)
	return string(content)
}

// cpu returns the processor time that a process has used, in user and kernel mode.
func cpu(t testing.TB, pid any) (used time.Duration) {
	const tick = 10 * time.Millisecond
	_, afterName, _ := strings.Cut(proc(t, pid, "stat"), ") ")
	for _, field := range strings.Fields(afterName)[11:13] {
		ticks, err := strconv.Atoi(field)
		require.NoError(t, err)
		used += time.Duration(ticks) * tick
	}
	return used
}

func (r *replica) cpu() time.Duration { return cpu(r.t, r.process.Pid) }

// controlPlaneCPU is that of the API server and etcd, which are children of this process.
func controlPlaneCPU(t testing.TB) (used time.Duration) {
	threads, err := filepath.Glob("/proc/self/task/*/children")
	require.NoError(t, err)
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // A thread that has ended has none.
		for pid := range strings.FieldsSeq(string(children)) {
			if name := proc(t, pid, "comm"); strings.HasPrefix(name, "kube-apiserver") || strings.HasPrefix(name, "etcd") {
				used += cpu(t, pid)
			}
		}
	}
	return used
}

// profileAPIServer writes a CPU profile of the next seconds, if the flag asks for profiles.
func (s *testEnv) profileAPIServer(seconds int) (wait func()) {
	var profiling sync.WaitGroup
	if *profiles != "" {
		profiling.Go(func() {
			api := discovery.NewDiscoveryClientForConfigOrDie(s.env.Config).RESTClient()
			profile, err := api.Get().AbsPath("/debug/pprof/profile").Param("seconds", strconv.Itoa(seconds)).DoRaw(s.t.Context())
			assert.NoError(s.t, errors.Join(err, os.WriteFile(profileName(s.t)+"-apiserver.pprof", profile, 0o600)))
		})
	}
	return profiling.Wait
}

// profilePeakHeap keeps in a file the profile of this process's largest heap so far.
func profilePeakHeap(file string) {
	var peak uint64
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(time.Second) {
		if metrics.Read(live); live[0].Value.Uint64() > peak {
			peak = live[0].Value.Uint64()
			var profile bytes.Buffer
			if err := errors.Join(pprof.WriteHeapProfile(&profile), os.WriteFile(file, profile.Bytes(), 0o600)); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}
}

// peakMB returns the most memory that it has had resident, its code included.
func (r *replica) peakMB() float64 {
	kib, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(proc(r.t, r.process.Pid, "status"))[1], 64)
	require.NoError(r.t, err)
	return kib * 1024 / 1e6
}
