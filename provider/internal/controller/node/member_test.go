package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestANodeThatMayBeAnotherMachinesIsNotTaken(t *testing.T) {
	on := func(name, host, uuid, nodeRef string) member {
		m := member{owner: &clusterv1.Machine{}, host: &infrav1.PhysicalHost{}}
		m.owner.Name, m.owner.Status.NodeRef.Name, m.host.Name = name, nodeRef, host
		m.host.Status.InspectionReport = &infrav1.InspectionReport{Report: wire.Report{SystemUUID: uuid}}
		return m
	}
	for name, tc := range map[string]struct {
		ownUUID, nodeUUID string
		other             member
		want              string
	}{
		"no rival":                      {"", "", on("b", "y", "", ""), ""},
		"another server's UUID":         {"aa", "bb", on("b", "y", "", ""), "runs on the server"},
		"a Machine of the host's name":  {"", "", on("x", "y", "", ""), "Machine x"},
		"the UUID decides, in any case": {"aa", "AA", on("x", "y", "bb", ""), ""},
		"both have that UUID":           {"aa", "aa", on("x", "y", "aa", ""), "Machine x"},
		"the rival has another Node":    {"", "", on("x", "y", "", "y"), ""},
		"a Machine refers to the Node":  {"aa", "aa", on("b", "y", "", "x"), "Machine b"},
	} {
		m, node := on("a", "x", tc.ownUUID, ""), &corev1.Node{}
		node.Name, node.Status.NodeInfo.SystemUUID = "x", tc.nodeUUID
		if why := m.whyNotOwn(node, []member{m, tc.other}); tc.want == "" {
			assert.Empty(t, why, name)
		} else {
			assert.Contains(t, why, tc.want, name)
		}
	}
}
