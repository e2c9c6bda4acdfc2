package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// on makes a node take the host of that name, and no other.
func on(host string) func(*node) {
	return func(n *node) {
		n.machine.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": host}}
	}
}

// withoutData makes a node that claims a host, and then waits for its bootstrap provider.
func withoutData(n *node) {
	n.owner.Spec.Bootstrap = clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
		APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfig", Name: n.owner.Name,
	}}
}

// duplicateOf registers a server again, at another address.
func duplicateOf(first *server) func(*server) {
	return func(v *server) { v.bmc, v.config, v.report = first.bmc, first.config, first.report }
}

// addLiveServer returns a server with a provisioned node.
func (s *testEnv) addLiveServer(name string, configure ...func(*server)) (*server, *node) {
	s.t.Helper()
	v, n := s.addServer(name, configure...), s.addNode("on-"+name, on(name))
	n.provision()
	return v, n
}

func (v *server) address() string { return v.host.Spec.RedfishConnection.Address }

func (v *server) setAddress(address string) {
	v.t.Helper()
	v.edit(v.host, func() { v.host.Spec.RedfishConnection.Address = address })
}

// awaitConflict returns the message of the host's condition ServerIdentified.
func (v *server) awaitConflict(reason string) string {
	v.t.Helper()
	return v.awaitReason(v.host, infrav1.ServerIdentifiedCondition, reason)
}

func (v *server) awaitNoConflict() {
	v.t.Helper()
	v.await(v.host, func(c *assert.CollectT) {
		assert.Nil(c, meta.FindStatusCondition(v.host.Status.Conditions, infrav1.ServerIdentifiedCondition))
	})
}

func (v *server) awaitOff() {
	v.t.Helper()
	v.eventually(func(c *assert.CollectT) { assert.False(c, v.bmc.PoweredOn(), "the server is still on") })
}

// untouched returns a check that the server has had no write since, and is still running.
func (v *server) untouched() func() {
	writes := v.bmc.Writes()
	return func() {
		v.t.Helper()
		assert.Equal(v.t, writes, v.bmc.Writes(), "the BMC of %s was written to", v.host.Name)
		assert.True(v.t, v.bmc.PoweredOn())
	}
}

func TestAReleaseAtANeighboursAddressSparesItAndOwesThePowerOff(t *testing.T) {
	for name, configure := range map[string]func(*server){
		"servers with identities": func(*server) {},
		"nodes of a blade":        func(v *server) { v.config.SerialNumber, v.report.SerialNumber = "BLADE-1", "BLADE-1" },
		"servers with none": func(v *server) {
			v.host.Spec.BootMACAddress = v.config.NICs[0].MAC
			v.config.SerialNumber, v.config.NICs = "To Be Filled By O.E.M.", nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestEnv(t)
			v, n := s.addLiveServer("host-0", configure)
			neighbour, _ := s.addLiveServer("host-1", configure)
			own, check := v.address(), neighbour.untouched()
			details := v.host.Status.HardwareDetails

			v.setAddress(neighbour.address())
			n.remove()
			check()
			message := v.awaitConflict(infrav1.IdentityMismatchReason)
			assert.Contains(t, message, own)
			assert.Contains(t, message, neighbour.address())
			assert.Equal(t, details, v.host.Status.HardwareDetails, "the status stays that of the pinned server")
			assert.Contains(t, s.addNode("next", on("host-0")).awaitReady(infrav1.NoMatchingPhysicalHostReason), "Host host-0 has the fault IdentityMismatch")

			v.setAddress(own)
			s.awaitEvent(v.host, infrav1.OwedPowerOffPaidEvent)
			assert.Equal(t, []string{"On", "GracefulShutdown"}, v.bmc.Resets()[:2])
			check()
		})
	}
}

// No probe and no edit of the host shows that the address now leads elsewhere.
func TestEachWriteIsCheckedAgainstAFreshAnswer(t *testing.T) {
	s := newTestEnv(t)
	stranger := fakebmc.New(fakebmc.Config{Username: "admin", Password: bmcPassword, SerialNumber: "SN-stranger"})
	v := s.addServer("host-0")
	token := v.tokenSecret()
	v.bmc.SetFault(func(w http.ResponseWriter, r *http.Request, own http.Handler) {
		// The cables are swapped once the boot override has been set and read back.
		if len(v.bmc.Writes()) > 0 && r.Method == http.MethodGet && s.reread(token.DeepCopy()) == nil {
			own = stranger
		}
		own.ServeHTTP(w, r)
	})
	n := s.addNode("m")
	message := n.awaitReady(infrav1.IdentityMismatchReason)
	assert.Contains(t, message, "SN-host-0")
	assert.Contains(t, message, "SN-stranger")
	assert.Empty(t, stranger.Writes())
	assert.Empty(t, v.bmc.Resets())

	v.awaitConflict(infrav1.IdentityMismatchReason)
	v.setFault(nil)
	n.provision()
}

func TestSwappedAddressesStopBothBoots(t *testing.T) {
	s := newTestEnv(t)
	var servers []*server
	var nodes []*node
	for _, name := range []string{"host-0", "host-1"} {
		servers = append(servers, s.addServer(name))
		nodes = append(nodes, s.addNode("on-"+name, on(name), withoutData))
		nodes[len(nodes)-1].claimed()
	}
	addresses := []string{servers[0].address(), servers[1].address()}
	for i, n := range nodes {
		servers[i].setAddress(addresses[1-i])
		s.edit(n.owner, func() { n.owner.Spec.Bootstrap.DataSecretName = &n.data.Name })
		n.awaitReady(infrav1.IdentityMismatchReason)
	}
	for _, v := range servers {
		assert.Empty(t, v.bmc.Writes())
	}
	for i, n := range nodes {
		servers[i].setAddress(addresses[i])
		n.provision()
	}
}

func TestAServerIsKnownAtANewAddressAndWithANewNIC(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	v.bmc.SetIdentity(v.config.SerialNumber, "", []fakebmc.NIC{{MAC: "52:54:00:00:ff:01"}})
	v.setAddress(s.listen(v.bmc))
	n.remove()
	assert.False(t, v.bmc.PoweredOn())
}

func TestANewMotherboardIsAcceptedOnlyByAnnotation(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	neighbour, _ := s.addLiveServer("host-1")
	own := v.address()

	v.setAddress(neighbour.address())
	s.annotate(v.host, infrav1.RepinAnnotation, "true")
	assert.Contains(t, v.awaitConflict(infrav1.DuplicateHostReason), "not pinned again")
	s.annotate(v.host, infrav1.RepinAnnotation, "")

	v.bmc.SetIdentity("SN-new-board", "", []fakebmc.NIC{{MAC: "52:54:00:00:ff:01"}})
	v.setAddress(own)
	v.await(v.host, func(c *assert.CollectT) {
		assert.Regexp(c, "SN-host-0.*SN-new-board.*"+infrav1.RepinAnnotation, conditions.GetMessage(v.host, infrav1.ServerIdentifiedCondition))
	})
	n.awaitPhase(infrav1.PhaseProvisioned)

	s.annotate(v.host, infrav1.RepinAnnotation, "true")
	v.awaitNoConflict()
	assert.NotContains(t, v.host.Annotations, infrav1.RepinAnnotation)
	n.await(n.machine, func(c *assert.CollectT) {
		assert.Contains(c, n.machine.Annotations[infrav1.PinnedIdentityAnnotation], "SN-new-board")
	})
	n.remove()
	assert.False(t, v.bmc.PoweredOn())
}

func TestAHostThatIsAppliedAgainWithAnotherAddressKeepsItsMachinesPin(t *testing.T) {
	s := newTestEnv(t)
	v, n := s.addLiveServer("host-0")
	stranger := fakebmc.New(fakebmc.Config{Username: "admin", Password: bmcPassword, SerialNumber: "SN-stranger", PoweredOn: true})
	s.manager.Stop()
	s.pack(v.host)
	v.host.Annotations = nil
	v.host.Spec.RedfishConnection.Address = s.listen(stranger)
	s.unpack(v.host, nil)
	s.start()

	n.remove()
	assert.Empty(t, stranger.Writes())
	v.awaitConflict(infrav1.IdentityMismatchReason)
}

// newTwoEnvs returns two namespaces of one manager.
func newTwoEnvs(t *testing.T) (*testEnv, *testEnv) {
	t.Parallel()
	s, other := prepareTestEnv(t), prepareTestEnv(t)
	s.opts.WatchNamespaces = append(s.opts.WatchNamespaces, other.namespace)
	s.start()
	other.opts, other.manager = s.opts, s.manager
	return s, other
}

func TestADuplicateIsNotClaimedWhileItsServerIsInUse(t *testing.T) {
	s, other := newTwoEnvs(t)
	v, n := s.addLiveServer("host-0")
	writes := v.bmc.Writes()
	// Neither consent nor a server that is off overrides that.
	v.bmc.CutPower()
	duplicate := other.addServer("duplicate", duplicateOf(v), allowPowerOff)
	assert.Contains(t, duplicate.awaitConflict(infrav1.DuplicateHostReason), s.namespace+"/host-0")
	second := other.addNode("second")
	assert.Contains(t, second.awaitReady(infrav1.WaitingForPhysicalHostReason), "Host duplicate has the fault DuplicateHost")
	assert.Equal(t, writes, v.bmc.Writes())

	n.remove()
	assert.Same(t, duplicate, second.provision())
	v.awaitConflict(infrav1.DuplicateHostReason)
}

func TestOfTwoFreeDuplicatesOneIsClaimed(t *testing.T) {
	s, other := newTwoEnvs(t)
	v := s.addServer("host-0")
	duplicate := other.addServer("host-0", duplicateOf(v))
	s.manager.Stop()
	nodes := []*node{s.addNode("m"), other.addNode("m")}
	s.start()

	claims := 0
	for i, registered := range []*server{v, duplicate} {
		nodes[i].await(nodes[i].machine, func(c *assert.CollectT) {
			assert.NotNil(c, meta.FindStatusCondition(nodes[i].machine.Status.Conditions, infrav1.PhysicalHostAssociatedCondition))
		})
		if require.NoError(t, s.reread(registered.host)); registered.host.Spec.ConsumerRef != nil {
			claims++
		}
	}
	assert.Equal(t, 1, claims)
}

func TestHostsWithOneBootMACAreNotClaimed(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	mistyped := s.addServer("host-1", func(other *server) { other.host.Spec.BootMACAddress = v.config.NICs[0].MAC })
	assert.Contains(t, v.awaitConflict(infrav1.DuplicateBootMACReason), "host host-1")
	assert.Contains(t, mistyped.awaitConflict(infrav1.DuplicateBootMACReason), v.config.NICs[0].MAC)
	n := s.addNode("m")
	assert.Contains(t, n.awaitReady(infrav1.WaitingForPhysicalHostReason), "DuplicateBootMAC; see its condition ServerIdentified; likewise host-1")

	s.edit(mistyped.host, func() { mistyped.host.Spec.BootMACAddress = "" })
	v.awaitNoConflict()
	n.provision()
}

func TestAReportIsKnownByItsSKUOrBootMACWhereTheBMCListsNoMAC(t *testing.T) {
	s := newTestEnv(t)
	for name, configure := range map[string]func(*server){
		"dell":  func(v *server) { v.config.Manufacturer, v.config.SKU = "Dell Inc.", v.report.SerialNumber },
		"other": func(*server) {},
	} {
		s.addLiveServer(name, configure, func(v *server) {
			v.host.Spec.BootMACAddress, v.config.SerialNumber, v.config.NICs = v.config.NICs[0].MAC, "BOARD-"+name, nil
			if name == "dell" {
				v.report.NICs = nil
			}
		})
	}
}

func TestAnAddressIsRefusedOnlyWhileAnotherBMCListsIt(t *testing.T) {
	s := newTestEnv(t)
	v := s.addServer("host-0")
	s.addNode("m")
	v.awaitState(inspecting)
	// That is where the test's requests come from.
	neighbour := s.addServer("host-1", func(v *server) { v.config.NICs[0].IPv4 = "127.0.0.1" })
	awaitScript := func(part string) {
		s.eventually(func(c *assert.CollectT) {
			_, script := s.get("https://"+s.opts.NetbootBindAddress+wire.NetbootPath+"?mac="+v.config.NICs[0].MAC, "")
			assert.Contains(c, script, part)
		})
	}
	awaitScript("local disk")
	assert.Contains(t, s.manager.Log(), "host-1 lists the client's address")

	nic := neighbour.config.NICs[0]
	nic.IPv4 = "127.0.0.8"
	neighbour.bmc.SetIdentity(neighbour.config.SerialNumber, neighbour.config.UUID, []fakebmc.NIC{nic})
	neighbour.setFault(nil)
	awaitScript("/api/v1/boot/")
}
