package manager_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// admit asks the API server to admit an object with the given spec, as YAML.
func admit(t *testing.T, kind, spec string) (*unstructured.Unstructured, error) {
	t.Helper()
	objects, err := objectyaml.Decode(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: x, namespace: default}, spec: {%s}}",
		infrav1.GroupVersion, kind, spec))
	require.NoError(t, err)
	return objects[0], env.Client.Create(t.Context(), objects[0], client.DryRunAll, client.FieldValidation("Strict"))
}

// specCase is admitted if problem is empty, else refused with that text.
type specCase struct{ spec, problem string }

func checkSpecs(t *testing.T, kind, wrap string, cases []specCase) {
	t.Helper()
	for _, c := range cases {
		_, err := admit(t, kind, fmt.Sprintf(wrap, c.spec))
		if c.problem == "" {
			assert.NoError(t, err, "%s: %s", kind, c.spec)
		} else {
			assert.ErrorContains(t, err, c.problem, "%s: %s", kind, c.spec)
		}
	}
}

func TestHostValidation(t *testing.T) {
	t.Parallel()
	at := func(address string) string {
		return fmt.Sprintf("redfishConnection: {address: %q, credentialsSecretRef: s}", address)
	}
	bmc := at("https://localhost")
	checkSpecs(t, infrav1.PhysicalHostKind, "%s", []specCase{
		{bmc, ""},
		{at("http://127.0.0.1:8000/redfish/v1/Systems/2"), ""},
		{at("https://[::1]:8443"), ""},
		{at("https://::1"), "address"},
		{at("127.0.0.1"), "address"},
		{at("ipmi://127.0.0.1"), "address"},
		{at("https://root:pw@127.0.0.1"), "address"},
		{"", "redfishConnection: Required"},
		{`redfishConnection: {address: "https://localhost", credentialsSecretRef: ""}`, "credentialsSecretRef"},
		{`redfishConnection: {address: "https://localhost", credentialsSecretRef: s, insecureSkipVerify: true, caBundleSecretRef: ca}`, ""},
		{bmc + `, bootMACAddress: "52:54:00:AB:cd:01"`, ""},
		{bmc + `, bootMACAddress: "52-54-00-AB-CD-01"`, ""},
		{bmc + `, bootMACAddress: "52:54:00:ab:cd"`, "bootMACAddress"},
		{bmc + `, rootDeviceHints: {}`, ""},
		{bmc + `, rootDeviceHints: {deviceName: /dev/sda, hctl: "0:0:0:0", model: PERC H730, vendor: DELL, serialNumber: S1, ` +
			`minSizeGigabytes: 0, wwn: "0x5", wwnWithExtension: "0x56", wwnVendorExtension: "0x6", rotational: false}`, ""},
		{bmc + `, rootDeviceHints: {deviceName: "/dev/disk/by-path/pci-0000:00:1f.2-ata-1"}`, ""},
		{bmc + `, rootDeviceHints: {deviceName: sda}`, "deviceName"},
		{bmc + `, rootDeviceHints: {deviceName: /dev/disk/by-id/wwn-0x5}`, "deviceName"},
		{bmc + `, rootDeviceHints: {minSizeGigabytes: -1}`, "minSizeGigabytes"},
	})

	host, err := admit(t, infrav1.PhysicalHostKind, bmc)
	require.NoError(t, err)
	skip, _, _ := unstructured.NestedFieldNoCopy(host.Object, "spec", "redfishConnection", "insecureSkipVerify")
	assert.Equal(t, false, skip)
}

func TestMachineValidation(t *testing.T) {
	t.Parallel()
	const urls = `inspectionImageURL: "http://localhost/i", targetImageURL: "https://localhost/os.raw"`
	digest := "targetImageDigest: sha256:" + strings.Repeat("0a", 32)
	valid := urls + ", " + digest
	cases := []specCase{
		{valid, ""},
		{urls + `, targetImageDigestURL: "https://localhost/SHA256SUMS"`, ""},
		{urls + ", dataSource: ConfigDrive, targetImageDigest: sha512:" + strings.Repeat("0a", 64), ""},
		{urls + ", targetImageDigest: sha512:" + strings.Repeat("0a", 32), "targetImageDigest"},
		{valid + ", dataSource: EC2", "dataSource"},
		{urls, "exactly one"},
		{valid + `, targetImageDigestURL: "https://localhost/SHA256SUMS"`, "exactly one"},
		{urls + `, targetImageDigestURL: "http://localhost/SHA256SUMS"`, "targetImageDigestURL"},
		{urls + ", targetImageDigest: sha256:" + strings.Repeat("0A", 32), "targetImageDigest"},
		{digest + `, targetImageURL: "http://localhost/os"`, "inspectionImageURL: Required"},
		{digest + `, inspectionImageURL: "http://localhost", targetImageURL: "http://localhost/os init=/bin/sh"`, "targetImageURL"},
		{valid + `, targetDisk: "/dev/disk/by-path/pci-0000:00:1f.2-ata-1"`, ""},
		{valid + `, targetDisk: "sda quiet"`, "targetDisk"},
		{valid + `, staticIP: "127.0.0.5:::24:127.0.0.53"`, ""},
		{valid + `, staticIP: "127.0.0.5::127.0.0.1:255.0.0.0"`, ""},
		{valid + `, staticIP: "127.0.0.5/24"`, "staticIP"},
		{valid + `, hardwareRequirements: {minCPUCores: 1}, hostSelector: {matchLabels: {a: b}}`, ""},
		{valid + `, hardwareRequirements: {minMemoryGB: 0}`, "minMemoryGB"},
		{valid + `, hardwareRequirements: {minCPUCores: 0}`, "minCPUCores"},
		{valid + `, hardwareRequirements: {minDiskGB: 0}`, "minDiskGB"},
		{valid + `, providerID: ""`, "providerID"},
		{valid + ", providerID: " + strings.Repeat("x", 513), "providerID"},
		{urls + ", targetImageDigestURL: https://" + strings.Repeat("x", 2041), "targetImageDigestURL"},
		{digest + `, inspectionImageURL: "tftp://localhost", targetImageURL: "http://localhost/os"`, "inspectionImageURL"},
		{digest + `, inspectionImageURL: "http://localhost"`, "targetImageURL: Required"},
	}
	checkSpecs(t, infrav1.Beskar7MachineKind, "%s", cases)
	checkSpecs(t, "Beskar7MachineTemplate", "template: {metadata: {labels: {a: b}}, spec: {%s}}", cases)
}

func TestClusterValidation(t *testing.T) {
	t.Parallel()
	cases := []specCase{
		{"", ""},
		{"controlPlaneEndpoint: {host: api.localhost, port: 443}", ""},
		{"controlPlaneEndpoint: {host: 127.0.0.1}", ""},
		{`controlPlaneEndpoint: {host: "::1"}`, ""},
		{`controlPlaneEndpoint: {host: "[::1]"}`, "no scheme, port or brackets"},
		{`controlPlaneEndpoint: {host: "localhost:6443"}`, "no scheme, port or brackets"},
		{"controlPlaneEndpoint: {host: under_score}", "DNS name"},
		{"controlPlaneEndpoint: {}", "host: Required"},
		{"controlPlaneEndpoint: {port: 6443}", "host: Required"},
		{"controlPlaneEndpoint: {host: localhost, port: 65536}", "port"},
	}
	checkSpecs(t, infrav1.Beskar7ClusterKind, "%s", cases)
	checkSpecs(t, "Beskar7ClusterTemplate", "template: {spec: {%s}}", cases)

	cluster, err := admit(t, infrav1.Beskar7ClusterKind, "controlPlaneEndpoint: {host: localhost}")
	require.NoError(t, err)
	port, _, _ := unstructured.NestedInt64(cluster.Object, "spec", "controlPlaneEndpoint", "port")
	assert.EqualValues(t, 6443, port)
}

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
			`"dataSource":"ConfigDrive"`, `"targetDisk":"sdb"`, `"targetDisk":null`, `"staticIP":"127.0.0.5:::24"`, `"hardwareRequirements":{"minCPUCores":2}`,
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
