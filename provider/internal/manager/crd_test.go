package manager_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
)

// admit asks the API server to admit an object with the given spec, as YAML.
func admit(t *testing.T, kind, spec string) (*unstructured.Unstructured, error) {
	t.Helper()
	objects, err := objectyaml.Decode(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: x, namespace: default}, spec: {%s}}",
		infrav1.GroupVersion, kind, spec))
	require.NoError(t, err)
	return objects[0], env.Client.Create(t.Context(), objects[0], client.DryRunAll, client.FieldValidation("Strict"))
}

// specCase is admitted if refusal is empty, else refused with that text.
type specCase struct{ spec, refusal string }

func checkSpecs(t *testing.T, kind, wrap string, cases []specCase) {
	t.Helper()
	for _, c := range cases {
		_, err := admit(t, kind, fmt.Sprintf(wrap, c.spec))
		if c.refusal == "" {
			assert.NoError(t, err, "%s: %s", kind, c.spec)
		} else {
			assert.ErrorContains(t, err, c.refusal, "%s: %s", kind, c.spec)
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
