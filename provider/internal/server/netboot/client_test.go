package netboot_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// neighbour is a provisioned node in another namespace than the run's.
type neighbour struct {
	*fixture.Run
	host    *infrav1.PhysicalHost
	machine *infrav1.Beskar7Machine
}

func TestAnotherServersAddressGetsNoScript(t *testing.T) {
	const static = "127.000.0.2:::24"
	type change func(neighbour)
	var (
		listed    change = func(n neighbour) { n.host.Status.HardwareDetails.IPAddresses = []string{"127.0.0.8", peer} }
		assigned  change = func(n neighbour) { n.machine.Spec.StaticIP = static }
		free      change = func(n neighbour) { n.host.Spec.ConsumerRef, n.machine.Spec.ProviderID = nil, "" }
		deploying change = func(n neighbour) {
			n.machine.Spec.ProviderID = ""
			n.machine.Status.Conditions = []metav1.Condition{{Type: infrav1.PhysicalHostAssociatedCondition, Status: metav1.ConditionTrue}}
		}
		reported change = func(n neighbour) {
			n.host.Status.Addresses = []clusterv1.MachineAddress{{Type: clusterv1.MachineInternalIP, Address: peer}}
			n.host.Status.InspectionReport = &infrav1.InspectionReport{Report: wire.Report{NICs: []wire.NIC{{IPAddresses: []string{peer}}}}}
		}
		own change = func(n neighbour) {
			n.EditStatus(n.Host, func() { n.Host.Status.HardwareDetails.IPAddresses = []string{peer} })
			n.Edit(n.Machine, func() { n.Machine.Spec.StaticIP = static })
			n.Machine.Status.Conditions = []metav1.Condition{{Type: infrav1.PhysicalHostAssociatedCondition, Status: metav1.ConditionTrue}}
		}
	)
	for name, tc := range map[string]struct {
		changes []change
		served  bool
	}{
		"its BMC lists it":                 {[]change{listed}, false},
		"a free host's BMC lists it":       {[]change{listed, free}, false},
		"both BMCs list it":                {[]change{listed, own}, false},
		"it is its staticIP":               {[]change{assigned}, false},
		"the staticIP of a run":            {[]change{assigned, deploying}, false},
		"a lease in its report":            {[]change{reported}, true},
		"the staticIP of one that waits":   {[]change{assigned, free}, true},
		"the host's own":                   {[]change{own}, true},
		"the host's own and a duplicate's": {[]change{own, listed, free}, true},
	} {
		n := neighbour{fixture.NewRun(t, fixture.FakeClient(), "ns"), fixture.Host("other", "h"), fixture.Machine("other", "m")}
		fixture.Claim(n.host, n.machine)
		n.machine.Spec.ProviderID = wire.ProviderID("other", "h")
		for _, change := range tc.changes {
			change(n)
		}
		h := stage(n.Client, n.Host, n.Machine, n.host, n.machine)
		for _, from := range []string{peer, proxy} {
			assert.Equal(t, tc.served, strings.Contains(ask(t, h, from, fixture.MAC).Body.String(), n.Credentials().Nonce()), name)
		}
		assert.Contains(t, ask(t, h, "127.0.0.3", fixture.MAC).Body.String(), "chain", "%s: the server itself still boots", name)
	}
}
