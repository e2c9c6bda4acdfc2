package plugin

import (
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/enroll"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

const (
	titles = "Name,BMC Address,Zone,Disk Serial\n"
	rack   = titles + "a,127.0.0.1,r1,S1\nb,127.0.0.2,r1,S2\n"
)

func TestEnrollingAgainUndoesNothing(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	const kind = "physicalhost.infrastructure.cluster.x-k8s.io/"
	assert.Equal(t, kind+"a created\n"+kind+"b created\n", s.enroll(0, rack))
	before := s.versions()
	assert.Equal(t, kind+"a unchanged\n"+kind+"b unchanged\n", s.enroll(0, rack))
	assert.Equal(t, before, s.versions())

	s.edit("a", func(h *infrav1.PhysicalHost) {
		h.Labels, h.Spec.RootDeviceHints.SerialNumber = map[string]string{"mine": "1"}, "replaced"
	})
	s.edit("b", func(h *infrav1.PhysicalHost) {
		h.Spec.ConsumerRef, h.Spec.Cleaning, h.Annotations["theirs"] = &corev1.ObjectReference{Name: "m"}, &infrav1.Cleaning{Mode: infrav1.CleaningFull}, "1"
	})
	before = s.versions()
	assert.Contains(t, s.enroll(0, rack), `a differs from line 2: its label topology.kubernetes.io/zone is "" and not "r1", because it was changed on the host`)
	s.enroll(0, "Name,BMC Address\na,127.0.0.1\nb,127.0.0.2")
	assert.Equal(t, before, s.versions())

	const edited = titles + "a,127.0.0.3,r2,S3\nb,127.0.0.4,r2,S4\n"
	assert.Contains(t, s.enroll(0, edited), "because the host is claimed")
	values := func(name string) []string {
		h := s.host(name)
		return []string{h.Spec.RedfishConnection.Address, h.Labels[infrav1.ZoneLabel], h.Spec.RootDeviceHints.SerialNumber}
	}
	assert.Equal(t, []string{"https://127.0.0.3", "", "replaced"}, values("a"))
	assert.Equal(t, []string{"https://127.0.0.2", "r2", "S2"}, values("b"))

	s.enroll(0, edited, "--overwrite")
	assert.Equal(t, []string{"https://127.0.0.3", "r2", "S3"}, values("a"))
	assert.Equal(t, []string{"https://127.0.0.4", "r2", "S4"}, values("b"))
	b := s.host("b")
	assert.Equal(t, []string{"1", "1", "m", "Full"}, []string{s.host("a").Labels["mine"], b.Annotations["theirs"], b.Spec.ConsumerRef.Name, string(b.CleaningMode())})
}

func TestAClaimDuringAnEnrolmentIsRespected(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	s.enroll(0, rack)
	stale := s.host("a")
	s.edit("a", func(h *infrav1.PhysicalHost) { h.Spec.ConsumerRef = &corev1.ObjectReference{Name: "m"} })
	wanted := stale.DeepCopy()
	wanted.ResourceVersion, wanted.Spec.RedfishConnection.Address = "", "https://127.0.0.9"
	for _, existing := range []map[string]*infrav1.PhysicalHost{{"a": stale}, nil} {
		result, err := enroll.Hosts{Client: env.Client, Existing: existing}.Apply(t.Context(), wanted)
		require.NoError(t, err)
		assert.Equal(t, enroll.Unchanged, result.Operation)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	s.enroll(0, titles+"a,127.0.0.1")
	before := s.versions()
	assert.Contains(t, s.enroll(1, rack), "may not be sent to 127.0.0.2; if these really are your BMCs, add --allow-addresses")
	assert.Contains(t, s.enroll(1, titles+"c,127.0.0.3\nrenamed,127.0.0.1", "--allow-addresses"), ":3: the host a has the same BMC address")
	assert.Contains(t, s.enroll(1, titles+"c,http://127.0.0.3", "--allow-addresses"), infrav1.BMCInsecureTransportAnnotation)
	assert.Contains(t, s.enroll(1, titles+"c,127.0.0.3", "--allow-addresses", "--ca-secret=absent"), "Secret absent does not exist")
	assert.Contains(t, s.enroll(1, rack, "--credentials=other"), "there is no Secret other")
	assert.Contains(t, s.enroll(0, rack, "--allow-addresses", "--dry-run=server"), "b created (server dry run)")
	for _, mistake := range []string{"--credentials=admin:" + password, "-p" + password, "--password=" + password, password} {
		s.enroll(1, rack, mistake)
	}
	assert.Equal(t, before, s.versions())

	assert.Contains(t, s.enroll(0, rack, "--allow-addresses"), "secret/rack configured")
	assert.Equal(t, "127.0.0.1, 127.0.0.2", get(s, "rack", &corev1.Secret{}).Annotations[infrav1.BMCAddressesAnnotation])
}

func TestAClientDryRunNeedsNoCluster(t *testing.T) {
	s := newSite(t, "127.0.0.0/24")
	offline := &site{T: t, namespace: s.namespace, kubeconfig: "/absent", input: rack}
	objects, err := objectyaml.Decode([]byte(offline.run(0, "enroll", "-f-", "--credentials=rack", "--dry-run=client", "-o", "yaml")))
	require.NoError(t, err)
	require.Len(t, objects, 2)
	for _, object := range objects {
		require.NoError(t, env.Client.Create(t.Context(), object))
	}
	assert.NotRegexp(t, "created|configured", s.enroll(0, rack))
}

func TestPinningCertificates(t *testing.T) {
	s := newSite(t, "")
	a, b, impostor := s.newBMC(fakebmc.Config{}), s.newBMC(fakebmc.Config{}), s.newBMC(fakebmc.Config{})
	sheet, flags := titles+"a,"+a.address+"\nb,"+b.address, []string{"--allow-addresses", "--pin-certificates"}
	before := s.versions()
	for _, s.input = range []string{"", "n\n"} {
		assert.Contains(t, s.enroll(1, sheet, flags...), access.Fingerprint(b.certificate.Leaf))
	}
	s.enroll(0, sheet, append(flags, "--dry-run=server")...)
	assert.Equal(t, before, s.versions())

	s.input = "y\n"
	assert.Contains(t, s.enroll(1, sheet+"\ndead,"+testenv.FreeAddress(t), flags...), "1 of 3 rows could not be enrolled")
	assert.Equal(t, a.certificate.Certificate[0], access.Bundle(get(s, "rack-ca", &corev1.Secret{}))[0])
	assert.Equal(t, "rack-ca", s.host("b").Spec.RedfishConnection.CABundleSecretRef)
	assert.NotContains(t, s.versions(), "dead")
	assert.Empty(t, a.Requests(), "fetching a certificate sends no request")

	before, s.input = s.versions(), ""
	assert.NotContains(t, s.enroll(0, sheet, flags...), "Trust")
	swapped := titles + "a," + impostor.address
	assert.Contains(t, s.enroll(1, swapped, append(flags, "--yes")...), "CHANGED")
	assert.Equal(t, before, s.versions())

	s.enroll(0, titles+"c,"+impostor.address, append(flags, "--yes")...)
	assert.Len(t, access.Bundle(get(s, "rack-ca", &corev1.Secret{})), 3)
}

func TestEnrollingLeavesNoHostWithAConnectionThatIsForbidden(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	mine, pinned := titles+"mine,"+s.newBMC(fakebmc.Config{}).address, titles+"pinned,"+s.newBMC(fakebmc.Config{}).address
	s.enroll(0, mine)
	s.edit("mine", func(h *infrav1.PhysicalHost) { h.Spec.RedfishConnection.CredentialsSecretRef = "other" })
	connection := s.host("mine").Spec.RedfishConnection
	s.enroll(0, mine, "--pin-certificates", "--yes")
	assert.Equal(t, connection, s.host("mine").Spec.RedfishConnection, "its own Secret does not name the bundle")

	s.enroll(0, pinned, "--pin-certificates", "--yes")
	other := &corev1.Secret{Data: get(s, "rack", &corev1.Secret{}).Data}
	other.Namespace, other.Name = s.namespace, "other"
	require.NoError(t, env.Client.Create(t.Context(), other))
	before := s.versions()
	assert.Contains(t, s.enroll(1, pinned, "--credentials=other", "--allow-addresses"), infrav1.BMCCASecretAnnotation)
	assert.Equal(t, before, s.versions())
	s.enroll(0, pinned, "--credentials=other", "--allow-addresses", "--ca-secret=rack-ca")
	assert.Equal(t, "other", s.host("pinned").Spec.RedfishConnection.CredentialsSecretRef)
}

func TestABundleThatNobodyNamedIsNotTrusted(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	b := s.newBMC(fakebmc.Config{})
	planted := &corev1.Secret{Data: map[string][]byte{"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.certificate.Leaf.Raw})}}
	planted.Namespace, planted.Name = s.namespace, "rack-ca"
	require.NoError(t, env.Client.Create(t.Context(), planted))
	before := s.versions()
	assert.Contains(t, s.enroll(1, titles+"a,"+b.address, "--pin-certificates"), "add --ca-secret rack-ca")
	assert.Equal(t, before, s.versions())
	s.enroll(0, titles+"a,"+b.address, "--pin-certificates", "--ca-secret=rack-ca")
}

func TestAnAddressThatDoesNotAnswerIsNotAllowed(t *testing.T) {
	s := newSite(t, "")
	mistyped := strings.Replace(testenv.FreeAddress(t), "127.0.0.1", "127.0.0.2", 1)
	s.enroll(1, titles+"a,"+s.newBMC(fakebmc.Config{}).address+"\nb,"+mistyped, "--allow-addresses", "--pin-certificates", "--yes")
	assert.Equal(t, "127.0.0.1", get(s, "rack", &corev1.Secret{}).Annotations[infrav1.BMCAddressesAnnotation])
}

func TestYesDoesNotReplaceTheSystemRoots(t *testing.T) {
	s := newSite(t, "127.0.0.1")
	sheet := titles + "a," + s.newBMC(fakebmc.Config{}).address
	s.enroll(0, sheet)
	s.edit("a", func(h *infrav1.PhysicalHost) { h.Annotations[infrav1.PinnedIdentityAnnotation] = "{}" })
	before := s.versions()
	assert.Contains(t, s.enroll(1, sheet, "--pin-certificates", "--yes"), "CHANGED")
	assert.Equal(t, before, s.versions())
}
