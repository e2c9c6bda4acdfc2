package integration

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/callbackclient"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

const bmcPassword = "correct horse"

// server is a fake BMC, the hardware behind it, and the objects that register it.
type server struct {
	*testEnv
	config fakebmc.Config
	fault  fakebmc.Fault
	bmc    *fakebmc.BMC
	report wire.Report
	secret *corev1.Secret
	host   *infrav1.PhysicalHost
}

// addServer registers a server and waits until its host is Available.
func (s *testEnv) addServer(name string, configure ...func(*server)) *server {
	s.t.Helper()
	v := s.register(name, configure...)
	v.awaitState(infrav1.StateAvailable)
	return v
}

// register creates the objects after configure has had its say. The Secret
// holds the CA bundle too.
func (s *testEnv) register(name string, configure ...func(*server)) *server {
	s.t.Helper()
	mac := fmt.Sprintf("52:54:00:00:00:%02x", len(s.servers)+1)
	v := &server{
		testEnv: s,
		config:  fakebmc.Config{Username: "admin", Password: bmcPassword, SerialNumber: "SN-" + name, NICs: []fakebmc.NIC{{MAC: mac}}},
		report: wire.Report{
			SerialNumber: "SN-" + name,
			CPUs:         []wire.CPU{{Cores: 4}},
			Memory:       []wire.Memory{{Capacity: "8GiB"}},
			Disks:        []wire.Disk{{Name: "vda", SizeGB: 100}},
			NICs:         []wire.NIC{{MACAddress: mac, IPAddresses: []string{"127.0.0.9/8"}}},
		},
		secret: &corev1.Secret{ObjectMeta: s.named(name + "-bmc"), Data: map[string][]byte{
			"username": []byte("admin"), "password": []byte(bmcPassword + "\n"),
		}},
		host: &infrav1.PhysicalHost{ObjectMeta: s.named(name)},
	}
	v.host.Labels = map[string]string{"name": name}
	v.secret.Annotations = map[string]string{infrav1.BMCAddressesAnnotation: "127.0.0.1", infrav1.BMCCASecretAnnotation: v.secret.Name}
	for _, change := range configure {
		change(v)
	}
	if v.bmc == nil {
		v.bmc = fakebmc.New(v.config)
		v.bmc.SetFault(v.fault)
	}
	v.secret.Data["ca.crt"] = managertest.CA()
	v.host.Spec.RedfishConnection = infrav1.RedfishConnection{
		Address: s.listen(v.bmc), CredentialsSecretRef: v.secret.Name, CABundleSecretRef: v.secret.Name,
	}
	s.create(v.secret)
	s.create(v.host)
	s.servers[name] = v
	return v
}

// canErase gives a server this provider's inspector. Without it the test plays the
// original's, whose host is not booted again at its release.
func canErase(v *server) {
	v.report.Features, v.report.InstallID = []string{wire.FeatureErase}, "NEWINSTALL"
}

// listen serves a BMC at a new address.
func (s *testEnv) listen(bmc *fakebmc.BMC) string { return managertest.ServeBMC(s.t, bmc, "127.0.0.1") }

func (v *server) awaitState(state infrav1.HostState) {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) { assert.Equal(c, state, v.host.Status.State, v.host.Status.ErrorMessage) })
}

// signals returns the keys of the host's annotations, but for those that are meant to last.
func signals(host *infrav1.PhysicalHost) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(host.Annotations)), func(key string) bool { return strings.HasPrefix(key, "beskar7.") })
}

// awaitHistory waits until the host has been in exactly these states.
func (v *server) awaitHistory(states ...infrav1.HostState) {
	v.t.Helper()
	v.eventually(func(c *assert.CollectT) {
		v.mu.Lock()
		defer v.mu.Unlock()
		assert.Equal(c, states, v.history[v.host.Name])
	})
}

func (v *server) awaitConnection(reason string) string {
	v.t.Helper()
	return v.awaitReason(v.host, infrav1.RedfishConnectionReadyCondition, reason)
}

// setFault breaks or fixes the BMC, and has the manager look at once: any
// change of the Secret brings a probe.
func (v *server) setFault(fault fakebmc.Fault) {
	v.t.Helper()
	v.bmc.SetFault(fault)
	v.annotate(v.secret, "touched", v.secret.ResourceVersion)
}

// reject answers the matching requests with status.
func (v *server) reject(status int, match func(*http.Request) bool) {
	v.bmc.SetFault(func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		if match(r) {
			w.WriteHeader(status)
			return
		}
		bmc.ServeHTTP(w, r)
	})
}

func (v *server) breakBMC() {
	v.t.Helper()
	v.setFault(fakebmc.Status(http.StatusServiceUnavailable))
	v.awaitConnection(infrav1.BMCUnreachableReason)
}

// inspector is what runs on a server after a network boot.
type inspector struct {
	*callbackclient.Client
	params wire.Params
}

var chainTarget = regexp.MustCompile(`https://\S+/api/v1/boot/\S+`)

// netboot waits for the host to be Inspecting, and then does as iPXE would.
func (v *server) netboot() inspector {
	v.t.Helper()
	v.awaitState(infrav1.StateInspecting)
	return v.chainload()
}

func (v *server) chainload() inspector {
	v.t.Helper()
	require.True(v.t, v.bmc.PoweredOn())
	boots := v.bmc.Boots()
	require.Equal(v.t, fakebmc.BootNetwork, boots[len(boots)-1])

	mac := v.host.Spec.BootMACAddress
	if mac == "" {
		mac = v.config.NICs[0].MAC
	}
	_, first := v.get("https://"+v.opts.NetbootBindAddress+wire.NetbootPath+"?mac="+mac, "")
	require.Regexp(v.t, chainTarget, first)
	status, script := v.get(chainTarget.FindString(first), "")
	require.Equal(v.t, http.StatusOK, status)

	params, err := wire.ParseKernelLine(script)
	require.NoError(v.t, err)
	callbacks, err := callbackclient.New(params, callbackclient.Options{})
	require.NoError(v.t, err)
	v.t.Cleanup(callbacks.Close)
	return inspector{Client: callbacks, params: params}
}

// inspect boots the inspector and posts the report.
func (v *server) inspect() inspector {
	v.t.Helper()
	i := v.netboot()
	require.NoError(v.t, i.Report(v.t.Context(), v.report))
	return i
}

// deploy takes the host as far as Deploying.
func (v *server) deploy() inspector {
	v.t.Helper()
	i := v.inspect()
	v.awaitState(infrav1.StateDeploying)
	return i
}

// bootstrapStatus asks once for the bootstrap data.
func (v *server) bootstrapStatus(i inspector) int {
	v.t.Helper()
	status, _ := v.get(wire.RouteBootstrap.URL(i.params.API, v.namespace, v.host.Name), i.params.Token)
	return status
}

func (s *testEnv) get(url, bearer string) (int, string) {
	s.t.Helper()
	ipxe := managertest.IPXEClient(s.t, env)
	ipxe.Transport.(*http.Transport).DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: s.source}}).DialContext
	return testenv.Call(s.t, ipxe, http.MethodGet, url, bearer, "")
}
