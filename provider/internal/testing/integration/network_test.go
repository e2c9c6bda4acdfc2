package integration

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

const firstIP, secondIP = "127.7.0.10", "127.7.0.11"

// fromPool gives a machine a VLAN on the NIC that boots, with an address from the pool.
func fromPool(n *node) {
	pool := &infrav1.PoolReference{APIGroup: "ipam.example.com", Kind: "Pool", Name: "nodes"}
	n.machine.Spec.Network = &infrav1.Network{
		Ethernets: []infrav1.Ethernet{{Interface: infrav1.Interface{Name: "data0"}, Match: infrav1.NICSelector{Boot: new(true)}}},
		VLANs:     []infrav1.VLAN{{Interface: infrav1.Interface{Name: "nodes", Addresses: []infrav1.Address{{FromPool: pool}}}, ID: 7, Link: "data0"}},
	}
}

func pinnedTo(host string) func(*node) {
	return func(n *node) {
		n.machine.Spec.HostSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": host}}
	}
}

func (v *simulated) expectAddress(n *node, ip string) {
	v.t.Helper()
	assert.Contains(v.t, string(v.sim.NetworkData()), "- "+ip+"/24\n")
	assert.Equal(v.t, []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: ip}}, n.machine.Status.Addresses)
}

func (v *server) networkData(i inspector) (int, string) {
	v.t.Helper()
	return v.get(wire.RouteNetworkData.URL(i.params.API, v.namespace, v.host.Name), i.params.Token)
}

func (v *server) bootNetwork() string {
	v.t.Helper()
	require.NoError(v.t, v.reread(v.host))
	data, err := run.NewStore(env.Client).BootNetwork(v.t.Context(), run.Of(v.host))
	require.NoError(v.t, err)
	return string(data)
}

func TestAnAddressGoesBackOnlyAfterTheErase(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(firstIP)
	v, other := s.simulate("host-0"), s.simulate("host-1")
	first := v.runNode("first", fromPool, pinnedTo("host-0"))
	v.expectAddress(first, firstIP)
	assert.Contains(t, string(v.sim.NetworkData()), v.config.NICs[0].MAC)

	v.holdErases()
	first.remove()
	erase := v.nextErase()
	assert.Contains(t, v.bootNetwork(), firstIP, "the erase has the machine's settings")
	// The first Cluster is gone before its server is erased.
	s.delete(s.cluster)
	s.cluster = &clusterv1.Cluster{ObjectMeta: s.named("next"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	s.create(s.cluster)
	erase.end <- errors.New("a bad sector")
	v.awaitHeld(infrav1.CleaningFailedReason)

	second := s.addNode("second", fromPool, pinnedTo("host-1"))
	s.eventually(func(c *assert.CollectT) {
		assert.Contains(c, second.awaitReady(infrav1.WaitingForIPAddressReason), "PoolExhausted")
	})
	assert.Empty(t, other.bmc.Boots())

	v.askCleaning("again")
	v.nextErase().end <- nil
	second.awaitProvisioned()
	other.expectAddress(second, firstIP)
	assert.False(t, v.bmc.PoweredOn())
	assert.Contains(t, s.awaitEvent(v.host, infrav1.AddressesReleasedEvent), firstIP)
	assert.Empty(t, v.bootNetwork())
	pool.awaitTaken(firstIP)
}

func TestAHostThatIsNotErasedKeepsItsAddress(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(firstIP, secondIP)
	s.simulate("host-0").awaitRest()
	v := s.simulate("host-1", inMode(infrav1.CleaningDisabled))
	v.runNode("first", fromPool, pinnedTo("host-1")).remove()
	v.awaitRest()
	claim := pool.claims()[0]

	second := v.runNode("second", fromPool)
	v.expectAddress(second, firstIP)
	assert.Equal(t, "host-1", second.machine.Status.Host, "the host that holds an address is claimed first")
	assert.Equal(t, claim.UID, pool.claims()[0].UID)
	second.remove()
	v.awaitRest()

	// A host that is deleted and applied again knows nothing of its disk.
	again := &infrav1.PhysicalHost{ObjectMeta: s.named(v.host.Name), Spec: v.host.Spec}
	s.delete(v.host)
	s.awaitGone(v.host)
	v.host = again
	s.create(v.host)
	v.awaitRest()
	s.await(v.host, func(c *assert.CollectT) { assert.Contains(c, v.host.Annotations[infrav1.NetworkAnnotation], firstIP) })
	pool.awaitTaken(firstIP)

	s.annotate(v.host, infrav1.ReleaseAddressesAnnotation, "true")
	pool.awaitTaken()
	s.await(v.host, func(c *assert.CollectT) {
		assert.NotContains(c, v.host.Annotations, infrav1.NetworkAnnotation)
		assert.NotContains(c, v.host.Annotations, infrav1.ReleaseAddressesAnnotation)
	})
}

func TestTheNextMachinePaysTheEraseAndFreesTheAddress(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(firstIP)
	v := s.simulate("host-0")
	v.runNode("first", fromPool).forceRelease()

	v.holdErases()
	second := s.addNode("second")
	erase := v.nextErase()
	pool.awaitTaken(firstIP)
	erase.end <- nil
	second.awaitProvisioned()
	pool.awaitTaken()
	assert.Nil(t, v.sim.NetworkData())
}

func TestNoTwoHostsGetOneAddress(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(firstIP)
	v, other := s.simulate("host-0"), s.simulate("host-1")
	first := v.runNode("first", fromPool, pinnedTo("host-0"))
	s.delete(&pool.claims()[0])
	pool.awaitTaken()

	second := s.addNode("second", fromPool)
	assert.Contains(t, second.awaitReady(infrav1.IPAddressInUseReason), "which host host-0 still holds")
	second.remove()
	pool.awaitTaken()

	third := s.addNode("third", func(n *node) { n.machine.Spec.StaticIP = firstIP + ":::24" })
	assert.Contains(t, third.awaitReady(infrav1.IPAddressInUseReason), "Host host-0 holds "+firstIP)
	assert.Empty(t, other.bmc.Boots())
	first.remove()
	third.awaitProvisioned()
	assert.Equal(t, firstIP, third.machine.Status.Addresses[0].Address)
}

func TestASelectorThatFitsNoNICFailsBeforeTheDisk(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(firstIP)
	v := s.simulate("host-0", func(v *server) { v.report.NICs[0].Name, v.report.NICs[0].Driver = "eth0", "igb" })
	n := s.addNode("first", fromPool, func(n *node) { n.machine.Spec.Network.Ethernets[0].Match = infrav1.NICSelector{Driver: "mlx*"} })
	assert.Contains(t, n.awaitFailure(infrav1.NetworkNotMatchedReason), `no NIC fits the ethernet "data0"; the NICs are: eth0 (`+v.config.NICs[0].MAC+", igb,")
	assert.Equal(t, infrav1.CauseConfiguration, n.machine.Status.FailureCause)
	n.remove()
	pool.awaitTaken()
	v.expectDisks(blank, foreign)
}

func TestAnAddressSurvivesAMove(t *testing.T) {
	s := newTestEnv(t)
	pool := s.startIPAM(secondIP, firstIP)
	v := s.simulate("host-0")
	n := v.runNode("first", fromPool)
	claim, tokenSecret := &pool.claims()[0], v.tokenSecret()
	address := &ipamv1.IPAddress{ObjectMeta: s.named(claim.Name)}
	assert.Contains(t, claim.Labels, "clusterctl.cluster.x-k8s.io/move-hierarchy")

	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(true) })
	s.manager.Stop()
	pool.busy.Lock()
	s.pack(n.machine, tokenSecret, address, claim, v.host)
	slices.Reverse(pool.pool) // A new claim would get another address.
	pool.busy.Unlock()
	s.start()
	s.unpack(v.host, nil)
	v.awaitConnection(infrav1.RedfishConnectedReason)
	s.unpack(claim, nil)
	s.unpack(tokenSecret, v.host)
	s.unpack(n.machine, nil)
	v.awaitState(ready)
	s.unpack(address, nil)
	s.edit(s.cluster, func() { s.cluster.Spec.Paused = new(false) })

	n.awaitReady(clusterv1.ReadyReason)
	v.expectAddress(n, secondIP)
	pool.awaitTaken(secondIP)
	n.remove()
	v.awaitErased()
	pool.awaitTaken()
}

func TestAHostsNetworkData(t *testing.T) {
	s := newTestEnv(t)
	const data = "version: 2\nethernets: {eno1: {dhcp4: true}}\n"
	v := s.addServer("host-0", func(v *server) { v.host.Spec.NetworkDataSecretRef = "net" })
	awaitData := func(reason string) { s.awaitReason(v.host, infrav1.NetworkDataReadyCondition, reason) }
	awaitData(infrav1.NetworkDataSecretNotFoundReason)
	n := s.addNode("first", fromPool)
	assert.Contains(t, n.awaitReady(infrav1.WaitingForPhysicalHostReason), "lacks its network data (NetworkDataSecretNotFound)")

	secret := &corev1.Secret{ObjectMeta: s.named("net"), Data: map[string][]byte{infrav1.NetworkDataKey: make([]byte, wire.MaxNetworkDataSize+1)}}
	s.create(secret)
	awaitData(infrav1.NetworkDataNotAuthorizedReason)
	s.annotate(secret, infrav1.NetworkDataConsumerAnnotation, "an-earlier-machine")
	s.annotate(secret, infrav1.NetworkDataHostAnnotation, "host-0")
	awaitData(infrav1.NetworkDataInvalidReason)
	s.edit(secret, func() { secret.Data[infrav1.NetworkDataKey] = []byte(data) })
	awaitData(infrav1.NetworkDataStaleReason)
	n.awaitReady(infrav1.WaitingForNetworkDataReason)
	assert.Empty(t, v.bmc.Boots())

	// The Secret wins over the machine's network, so no pool has to answer.
	s.annotate(secret, infrav1.NetworkDataConsumerAnnotation, string(n.machine.UID))
	i := v.deploy()
	served, err := i.NetworkData(t.Context())
	require.NoError(t, err)
	assert.Equal(t, data, string(served))
	assert.Equal(t, data, v.bootNetwork())

	s.annotate(secret, infrav1.NetworkDataHostAnnotation, "host-1")
	status, body := v.networkData(i)
	assert.Equal(t, http.StatusConflict, status)
	assert.NotContains(t, body, "eno1")
	s.edit(v.host, func() { v.host.Spec.NetworkDataSecretRef = "" })
	s.await(v.host, func(c *assert.CollectT) {
		assert.Nil(c, meta.FindStatusCondition(v.host.Status.Conditions, infrav1.NetworkDataReadyCondition))
	})
	status, _ = v.networkData(i)
	assert.Equal(t, http.StatusConflict, status, "the machine has a network, but no addresses for it")
	i.params.Token = strings.ToUpper(i.params.Token) + "x"
	status, _ = v.networkData(i)
	assert.Equal(t, http.StatusUnauthorized, status)
}
