package manager_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// admitEdit asks the API server whether it would apply a merge patch to the spec of obj.
func admitEdit(t *testing.T, obj client.Object, spec string) error {
	t.Helper()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{`+spec+`}}`))
	return env.Client.Patch(t.Context(), obj.DeepCopyObject().(client.Object), patch, client.DryRunAll)
}

func TestAMachinesSpecIsFixedDuringItsRun(t *testing.T) {
	t.Parallel()
	machine := fixture.Machine(env.Namespace(t), "m")
	machine.Spec.TargetDisk, machine.Spec.HardwareRequirements = "sda", &infrav1.HardwareRequirements{MinCPUCores: 1}
	require.NoError(t, env.Client.Create(t.Context(), machine))

	for phase, fixed := range map[infrav1.MachinePhase]bool{
		"": false, infrav1.PhasePending: false, infrav1.PhaseInspecting: true, infrav1.PhaseProvisioning: true,
		infrav1.PhaseProvisioned: false, infrav1.PhaseFailed: false,
	} {
		machine.Status.Phase = phase
		require.NoError(t, env.Client.Status().Update(t.Context(), machine))
		for _, edit := range []string{
			`"inspectionImageURL":"http://localhost/other"`, `"targetImageURL":"http://localhost/other"`,
			`"targetImageDigest":"sha256:` + strings.Repeat("0", 64) + `"`,
			`"targetImageDigest":null,"targetImageDigestURL":"https://localhost/sums"`,
			`"targetDisk":"sdb"`, `"targetDisk":null`, `"staticIP":"127.0.0.5:::24"`, `"hardwareRequirements":{"minCPUCores":2}`,
		} {
			if err := admitEdit(t, machine, edit); fixed {
				assert.ErrorContains(t, err, "cannot change while", "%s: %s", phase, edit)
			} else {
				assert.NoError(t, err, "%s: %s", phase, edit)
			}
		}
		assert.NoError(t, admitEdit(t, machine, `"providerID":"b7://ns/h","targetDisk":"sda","hostSelector":{}`), phase)
	}
}

func TestAHostsHintsAreFixedDuringItsRun(t *testing.T) {
	t.Parallel()
	host := fixture.Host(env.Namespace(t), "h")
	host.Spec.RootDeviceHints = &wire.DiskHints{SerialNumber: "S1"}
	fixture.Claim(host, fixture.Machine(host.Namespace, "m"))
	require.NoError(t, env.Client.Create(t.Context(), host))

	for _, tc := range []struct {
		state infrav1.HostState
		phase infrav1.InspectionPhase
		fixed bool
	}{
		{infrav1.StateNone, "", false},
		{infrav1.StateInUse, "", false},
		{infrav1.StateInspecting, infrav1.InspectionPhaseBooting, true},
		// A host whose report failed its machine stays here, and must be open to the remedy.
		{infrav1.StateInspecting, infrav1.InspectionPhaseComplete, false},
		{infrav1.StateDeploying, infrav1.InspectionPhaseComplete, true},
		{infrav1.StateError, infrav1.InspectionPhaseComplete, false},
		{infrav1.StateReady, infrav1.InspectionPhaseComplete, false},
	} {
		host.Status.State, host.Status.InspectionPhase = tc.state, tc.phase
		require.NoError(t, env.Client.Status().Update(t.Context(), host))
		for _, edit := range []string{`"rootDeviceHints":null`, `"rootDeviceHints":{"rotational":false}`} {
			if err := admitEdit(t, host, edit); tc.fixed {
				assert.ErrorContains(t, err, "cannot change while", "%v: %s", tc, edit)
			} else {
				assert.NoError(t, err, "%v: %s", tc, edit)
			}
		}
		assert.NoError(t, admitEdit(t, host, `"consumerRef":null`), tc)
	}
}
