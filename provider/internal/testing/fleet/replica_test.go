package fleet

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

var profiles = flag.String("profiles", "", "a `directory` for each manager's profiles and log, and its API server's profile")

func profileName(t testing.TB) string {
	return filepath.Join(*profiles, strings.ReplaceAll(t.Name(), "/", "-"))
}

// replicaVariable makes the test binary a manager. Its value is a replicaSpec.
const replicaVariable = "FLEET_REPLICA"

func TestMain(m *testing.M) {
	spec := os.Getenv(replicaVariable)
	if spec == "" {
		os.Exit(m.Run())
	}
	if err := runReplica(spec); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// replicaSpec is all in which a replica differs from a manager with no flags.
type replicaSpec struct {
	API, Token                         string
	CA                                 []byte
	Callback, Netboot, Health, Metrics string
	// Requests is a file to write, and Profile the start of the names of others.
	Requests, Profile string
}

func runReplica(text string) error {
	var spec replicaSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	opts := manager.DefaultOptions()
	opts.BootstrapURLBase, opts.CallbackBindAddress, opts.NetbootBindAddress = "https://"+callbackService, spec.Callback, spec.Netboot
	opts.NetbootAllowedCIDRs = httpserver.Networks{loopback}
	opts.HealthProbeBindAddress, opts.MetricsBindAddress = spec.Health, spec.Metrics
	opts.CertDir, opts.Namespace, opts.Log = "", testenv.ManagerNamespace, zap.New()
	ctrl.SetLogger(opts.Log)
	klog.SetLogger(opts.Log)

	requests, err := os.Create(spec.Requests)
	if err != nil {
		return err
	}
	// No limit on the rate, as from ctrl.GetConfig.
	api := &rest.Config{Host: spec.API, BearerToken: spec.Token, TLSClientConfig: rest.TLSClientConfig{CAData: spec.CA}, QPS: -1}
	api.Wrap(recordTo(requests))
	if spec.Profile != "" {
		profile, err := os.Create(spec.Profile + ".pprof")
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		go profilePeakHeap(spec.Profile + "-heap.pprof")
	}
	return manager.Run(ctrl.SetupSignalHandler(), api, opts)
}

// replica is a manager's process.
type replica struct {
	replicaSpec
	t       testing.TB
	process *os.Process
	logFile string
	// wait returns when it has ended.
	wait func() error
}

func startReplica(t testing.TB, env *testenv.Env, others int) *replica {
	dir := t.TempDir()
	r := &replica{t: t, logFile: filepath.Join(dir, "log"), replicaSpec: replicaSpec{
		API: env.ManagerConfig.Host, Token: env.ManagerConfig.BearerToken, CA: env.ManagerConfig.CAData,
		Callback: testenv.FreeAddress(t), Netboot: testenv.FreeAddress(t), Health: testenv.FreeAddress(t), Metrics: testenv.FreeAddress(t),
		Requests: filepath.Join(dir, "requests"),
	}}
	if *profiles != "" {
		name := profileName(t)
		name += strings.Repeat("-next", others)
		r.Profile, r.logFile = name, name+".log"
	}
	spec, err := json.Marshal(r.replicaSpec)
	require.NoError(t, err)
	log, err := os.Create(r.logFile)
	require.NoError(t, err)
	defer log.Close()

	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = []string{replicaVariable + "=" + string(spec), fmt.Sprint(manager.MemoryLimitVariable, "=", memoryLimit(t))}, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	r.process, r.wait = cmd.Process, sync.OnceValue(cmd.Wait)
	t.Cleanup(func() {
		if r.process.Signal(syscall.SIGTERM) == nil {
			assert.NoError(t, r.wait(), "the manager failed")
		}
		if log := r.log(); t.Failed() {
			t.Logf("the end of a manager's log:\n%s", log[max(0, len(log)-20_000):])
		}
	})
	require.Eventually(t, r.ready, time.Minute, 50*time.Millisecond, "the manager did not become ready")
	return r
}

// memoryLimit is that of the shipped Deployment, in bytes.
func memoryLimit(t testing.TB) int64 {
	manifest, err := fs.ReadFile(config.FS, "manager/deployment.yaml")
	require.NoError(t, err)
	found := regexp.MustCompile(`limits: \{memory: (\w+)\}`).FindSubmatch(manifest)
	require.NotNil(t, found)
	limit := resource.MustParse(string(found[1]))
	return limit.Value()
}

func (r *replica) ready() bool { return managertest.Ready(r.t.Context(), r.Health) }

func (r *replica) kill() {
	require.NoError(r.t, r.process.Kill())
	require.Error(r.t, r.wait())
}

func (r *replica) log() string {
	log, err := os.ReadFile(r.logFile)
	assert.NoError(r.t, err)
	return string(log)
}

// leads reports whether its controllers run.
func (r *replica) leads() bool {
	log := r.log()
	started := func(controller string) bool {
		return strings.Contains(log, `"Starting workers","controller":"`+controller+`"`)
	}
	return started("physicalhost") && started("beskar7machine") && started("beskar7cluster")
}
