package access_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
)

// setup is a host's connection and its Secrets. Nothing here dials an address.
type setup struct {
	conn      infrav1.RedfishConnection
	login, ca corev1.Secret
}

func newSetup(list, address string) *setup {
	return &setup{
		conn: infrav1.RedfishConnection{Address: address, CredentialsSecretRef: "login"},
		login: corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "login", Annotations: map[string]string{infrav1.BMCAddressesAnnotation: list}},
			Data:       map[string][]byte{"username": []byte("root-user"), "password": []byte("hunter2")},
		},
		ca: corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "ca"}},
	}
}

func (s *setup) useCA() {
	s.conn.CABundleSecretRef, s.login.Annotations[infrav1.BMCCASecretAnnotation] = "ca", "ca"
}

func (s *setup) authorize(t *testing.T) (*access.Grant, error) {
	t.Helper()
	return access.Authorize(t.Context(), accesstest.Secrets(&s.login, &s.ca), "ns", s.conn)
}

// failure returns the message, after checking the reason and that nothing leaks.
func (s *setup) failure(t *testing.T, reason string) string {
	t.Helper()
	grant, err := s.authorize(t)
	var failure *access.Error
	require.ErrorAs(t, err, &failure, s.conn.Address)
	assert.Nil(t, grant)
	assert.Equal(t, reason, failure.Reason, failure.Message)
	assert.NotContains(t, failure.Message, "root-user")
	assert.NotContains(t, failure.Message, "hunter2")
	return failure.Message
}

func TestAllowListMatching(t *testing.T) {
	for list, tc := range map[string]struct{ allowed, refused []string }{
		"10.0.0.5":          {[]string{"10.0.0.5", "10.0.0.5:8443/redfish/v1", "[::ffff:10.0.0.5]"}, []string{"10.0.0.50", "10.0.0.5.", "010.0.0.5", "167772165"}},
		"2001:db8::1":       {[]string{"[2001:DB8:0::1]:443"}, []string{"[2001:db8::2]", "[2001:db8::1%25eth0]"}},
		"10.0.0.9/24":       {[]string{"10.0.0.255"}, []string{"10.0.1.0", "10.0.0.5.nip.io"}},
		"10.0.0.0/8":        {[]string{"10.200.0.1"}, []string{"11.0.0.1"}},
		"2001:db8::/32":     {[]string{"[2001:db8:ffff::1]"}, []string{"[2001:db9::1]"}},
		"BMC01.example.com": {[]string{"bmc01.EXAMPLE.com", "bmc01.example.com."}, []string{"a.bmc01.example.com", "bmc01.example.com.evil.test"}},
		"*.bmc.example.com": {
			[]string{"r1.bmc.example.com", "a.r1.bmc.example.com"},
			[]string{"bmc.example.com", "xbmc.example.com", ".bmc.example.com", "10.0.0.5"},
		},
		"bmc.lab. *.rack.lab.": {[]string{"bmc.lab", "bmc.lab.", "a.rack.lab"}, []string{"bmc.lab..", "rack.lab"}},
		"::ffff:10.0.0.5":      {[]string{"10.0.0.5"}, []string{"[::10.0.0.5]"}},
		"::/32":                {[]string{"[::1]"}, []string{"10.0.0.5", "[::ffff:10.0.0.5]"}},
		"localhost site.lab":   {[]string{"localhost"}, []string{"127.0.0.1", "sİte.lab"}},
		"\uFEFF 10.0.0.1,10.0.0.2 ,\r\n\tbmc.lab,\n": {[]string{"10.0.0.1", "10.0.0.2", "bmc.lab"}, []string{"10.0.0.3"}},
	} {
		t.Run(list, func(t *testing.T) {
			for _, host := range tc.allowed {
				_, err := newSetup(list, "https://"+host).authorize(t)
				assert.NoError(t, err, host)
			}
			for _, host := range tc.refused {
				message := newSetup(list, "https://"+host).failure(t, infrav1.CredentialsNotAuthorizedReason)
				assert.Contains(t, message, infrav1.BMCAddressesAnnotation)
			}
		})
	}
}

func TestOneBadEntryInvalidatesTheListAndIsCitedByPosition(t *testing.T) {
	for _, entry := range []string{
		"10.0.0.0/7", "0.0.0.0/0", "2001:db8::/31", "::ffff:10.0.0.0/120", "fe80::1%eth0", "10.0.0.256", "10.0.0.0/33",
		"*.com", "*.co.uk", "*.lab", "*.com.", "10.0.0.6.", "*.svc", "**", "a.*.example.com", "bmc_1.example.com", "10.0.0.6:443", "https://bmc.lab",
	} {
		message := newSetup("10.0.0.5, "+entry, "https://10.0.0.5").failure(t, infrav1.CredentialsNotAuthorizedReason)
		assert.Contains(t, message, "entry 2 ", entry)
		assert.Contains(t, message, "10.0.0.5")
		assert.NotContains(t, message, entry)
	}
}

func TestABadEntryIsExplained(t *testing.T) {
	for list, cause := range map[string]string{
		`"10.0.0.5"`:         "quotes",
		"“10.0.0.5”":         "quotes",
		"[10.0.0.5]":         "brackets",
		"10.0.0.5; 10.0.0.6": "semicolon",
		"- 10.0.0.5\n":       "list marker",
		"10.0.0.5 # rack 1":  "comment",
		"10.0.0.5\u200b":     "invisible",
		"10.0.0.5:443":       "leave out scheme and port",
		" ,\n":               "missing or empty",
	} {
		assert.Contains(t, newSetup(list, "https://10.0.0.5").failure(t, infrav1.CredentialsNotAuthorizedReason), cause)
	}
}

func TestANearMissIsRefusedAndNamed(t *testing.T) {
	for _, tc := range []struct{ consent, ca, cause string }{
		{"true\n", "private-roots\r\n", "white space"},
		{"\uFEFFtrue", " private-roots", "white space"},
		{"True", "Private-Roots", "wrong case"},
		{`"true"`, "'private-roots'", "quotes"},
		{"yes", "private-roots-2", "must be exactly"},
	} {
		s := newSetup("10.0.0.5", "http://10.0.0.5")
		s.login.Annotations[infrav1.BMCInsecureTransportAnnotation] = tc.consent
		assert.Contains(t, s.failure(t, infrav1.CredentialsNotAuthorizedReason), tc.cause)

		s = newSetup("10.0.0.5", "https://10.0.0.5")
		s.conn.CABundleSecretRef, s.login.Annotations[infrav1.BMCCASecretAnnotation] = "private-roots", tc.ca
		message := s.failure(t, infrav1.CredentialsNotAuthorizedReason)
		assert.Contains(t, message, tc.cause)
		assert.NotContains(t, strings.ToLower(message), "private-roots")
	}
}

// Each step fixes the fault that the last one reported.
func TestTheOrderOfTheChecks(t *testing.T) {
	const unauthorized = infrav1.CredentialsNotAuthorizedReason
	s := newSetup("10.0.0.6", "http://10.0.0.5/?")
	s.login.Name, s.login.Data["password"] = "other", nil
	s.conn.InsecureSkipVerify, s.conn.CABundleSecretRef = true, "ca"
	annotate := func(key, value string) func() { return func() { s.login.Annotations[key] = value } }
	for _, step := range []struct {
		reason, message string
		fix             func()
	}{
		{infrav1.MissingCredentialsReason, "does not exist", func() { s.login.Name = "login" }},
		{unauthorized, "query", func() { s.conn.Address = "http://10.0.0.5" }},
		{infrav1.InsecureCABundleConflictReason, "Remove one", func() { s.conn.InsecureSkipVerify = false }},
		{unauthorized, infrav1.BMCAddressesAnnotation, annotate(infrav1.BMCAddressesAnnotation, "10.0.0.5")},
		{unauthorized, infrav1.BMCInsecureTransportAnnotation, annotate(infrav1.BMCInsecureTransportAnnotation, "true")},
		{unauthorized, infrav1.BMCCASecretAnnotation, annotate(infrav1.BMCCASecretAnnotation, "ca")},
		{infrav1.MissingCredentialsReason, "key password", func() { s.login.Data["password"] = []byte("hunter2") }},
		{infrav1.CABundleFetchFailedReason, "no PEM", func() {}},
	} {
		message := s.failure(t, step.reason)
		assert.Contains(t, message, step.message)
		if step.reason == unauthorized {
			assert.Contains(t, message, "10.0.0.5")
		}
		step.fix()
	}
}

func TestErrors(t *testing.T) {
	const (
		unauthorized = infrav1.CredentialsNotAuthorizedReason
		insecure     = infrav1.BMCInsecureTransportAnnotation
	)
	address := func(a string) func(*setup) { return func(s *setup) { s.conn.Address = a } }
	for name, tc := range map[string]struct {
		change          func(*setup)
		reason, message string
	}{
		"no Secret":    {func(s *setup) { s.login.Namespace = "other" }, infrav1.MissingCredentialsReason, "does not exist"},
		"no spec":      {func(s *setup) { s.conn = infrav1.RedfishConnection{} }, infrav1.MissingCredentialsReason, "Set spec.redfishConnection"},
		"no username":  {func(s *setup) { delete(s.login.Data, "username") }, infrav1.MissingCredentialsReason, "lacks the key"},
		"no password":  {func(s *setup) { s.login.Data["password"] = []byte("\n") }, infrav1.MissingCredentialsReason, "lacks the key"},
		"a colon":      {func(s *setup) { s.login.Data["username"] = []byte("root-user:hunter2") }, infrav1.MissingCredentialsReason, "colon"},
		"two lines":    {func(s *setup) { s.login.Data["password"] = []byte("hunter2\nold") }, infrav1.MissingCredentialsReason, "one line"},
		"no list":      {func(s *setup) { s.login.Annotations = nil }, unauthorized, "missing or empty"},
		"userinfo":     {address("https://root-user:hunter2@10.0.0.5"), unauthorized, "no user"},
		"query":        {address("https://10.0.0.5/?"), unauthorized, "query"},
		"fragment":     {address("https://10.0.0.5/#"), unauthorized, "fragment"},
		"other scheme": {address("ftp://10.0.0.5"), unauthorized, "http(s)://"},
		"no host":      {address("https:///redfish"), unauthorized, "http(s)://"},
		"bad port":     {address("https://10.0.0.5:70000"), unauthorized, "http(s)://"},
		"plain HTTP":   {address("http://10.0.0.5"), unauthorized, insecure},
		"unverified TLS with a loose yes": {
			func(s *setup) { s.conn.InsecureSkipVerify, s.login.Annotations[insecure] = true, "True" }, unauthorized, insecure,
		},
		"CA not named":            {func(s *setup) { s.conn.CABundleSecretRef = "ca" }, unauthorized, infrav1.BMCCASecretAnnotation},
		"CA without PEM":          {(*setup).useCA, infrav1.CABundleFetchFailedReason, "no PEM"},
		"CA in another namespace": {func(s *setup) { s.useCA(); s.ca.Namespace = "other" }, infrav1.CABundleFetchFailedReason, "does not exist"},
		"CA missing":              {func(s *setup) { s.useCA(); s.ca.Name = "other" }, infrav1.CABundleFetchFailedReason, "does not exist"},
		"conflict, before any annotation": {
			func(s *setup) { s.useCA(); s.conn.InsecureSkipVerify, s.login.Annotations = true, nil },
			infrav1.InsecureCABundleConflictReason, "Remove one",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetup("10.0.0.5", "https://10.0.0.5")
			tc.change(s)
			assert.Contains(t, s.failure(t, tc.reason), tc.message)
		})
	}
}

func TestTheAllowedCANameStaysSecret(t *testing.T) {
	s := newSetup("10.0.0.5", "https://10.0.0.5")
	s.useCA()
	s.login.Annotations[infrav1.BMCCASecretAnnotation] = "the-right-one"
	assert.NotContains(t, s.failure(t, infrav1.CredentialsNotAuthorizedReason), "the-right-one")
}

func TestInsecureTransportWithConsent(t *testing.T) {
	s := newSetup("10.0.0.5", "http://10.0.0.5")
	s.conn.InsecureSkipVerify, s.login.Annotations[infrav1.BMCInsecureTransportAnnotation] = true, "true"
	grant, err := s.authorize(t)
	require.NoError(t, err)
	assert.True(t, grant.TLSConfig().InsecureSkipVerify)
}

func TestOneAnnotationIsEnoughForABMCThatTheSystemTrusts(t *testing.T) {
	grant, err := newSetup("192.168.1.100", "https://192.168.1.100").authorize(t)
	require.NoError(t, err)
	assert.Nil(t, grant.TLSConfig().RootCAs)
	assert.False(t, grant.TLSConfig().InsecureSkipVerify)
}

func TestOnlyTheBundleIsTrusted(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for name, data := range map[string]struct{ ca, tls string }{
		"ca.crt wins":  {ca, "no PEM"},
		"else tls.crt": {" \n", ca},
		"from Windows": {"\uFEFF" + strings.ReplaceAll(ca, "\n", "\r\n"), ""},
		"indented":     {"  " + strings.ReplaceAll(ca, "\n", "\n  "), ""},
		"joined":       {"# Our CA\n\uFEFF" + ca, ""},
	} {
		s := newSetup("10.0.0.5", "https://10.0.0.5")
		s.useCA()
		s.ca.Data = map[string][]byte{"ca.crt": []byte(data.ca), "tls.crt": []byte(data.tls)}
		grant, err := s.authorize(t)
		require.NoError(t, err, name)
		verify := grant.TLSConfig().VerifyConnection
		assert.NoError(t, verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{server.Certificate()}}), name)
		assert.Error(t, verify(tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte("another")}}}), name)
	}
}

func TestAPasswordAsToolsSaveIt(t *testing.T) {
	for _, saved := range []string{"pé", "pé\n", "pé\r\n\r\n", "\uFEFFpé", "\xff\xfep\x00\xe9\x00\r\x00\n\x00"} {
		s := newSetup("10.0.0.5", "https://10.0.0.5")
		s.login.Data["password"] = []byte(saved)
		grant, err := s.authorize(t)
		require.NoError(t, err)
		req := httptest.NewRequest(http.MethodGet, s.conn.Address, nil)
		require.True(t, grant.Sign(req))
		_, password, _ := req.BasicAuth()
		assert.Equal(t, "pé", password)
	}
}

func TestWhatRevealsTheCredentials(t *testing.T) {
	for password, tc := range map[string]struct{ revealing, harmless []string }{
		`a "b"/c!`: {
			[]string{`xA "B"/C!x`, `"a \"b\"/c!"`, "/a%20%22b%22/c!", "a+%22b%22%2Fc%21", "YSAiYiIvYyE", "Basic cm9vdC11c2VyOmEgImIiL2Mh"},
			[]string{"", "root-user", `a "b"`},
		},
		"Dell": {[]string{" dell ", "/root-user:Dell"}, []string{"Dell Inc."}},
	} {
		s := newSetup("10.0.0.5", "https://10.0.0.5")
		s.login.Data["password"] = []byte(password)
		grant, err := s.authorize(t)
		require.NoError(t, err)
		for _, text := range tc.revealing {
			assert.True(t, grant.RevealedBy(text), text)
		}
		for _, text := range tc.harmless {
			assert.False(t, grant.RevealedBy(text), text)
		}
	}
}

func TestAGrantSignsOnlyForItsOrigin(t *testing.T) {
	s := newSetup("*.example.com", "https://BMC.example.com")
	s.login.Data = map[string][]byte{"username": []byte("\uFEFFroot-user\n"), "password": []byte("hunter2 \r\n")}
	grant, err := s.authorize(t)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", grant, grant, grant), "hunter2")

	for target, covered := range map[string]bool{
		"https://bmc.example.com/redfish/v1": true,
		"https://bmc.example.com:443/":       true,
		"https://bmc.example.com:8443/":      false,
		"http://bmc.example.com/":            false,
		"http://bmc.example.com:443/":        false,
		"https://a.bmc.example.com/":         false,
		"https://other.example.com/":         false,
	} {
		req := httptest.NewRequest(http.MethodGet, target, nil)
		assert.Equal(t, covered, grant.Sign(req), target)
		username, password, signed := req.BasicAuth()
		if assert.Equal(t, covered, signed, target) && signed {
			assert.Equal(t, []string{"root-user", "hunter2 "}, []string{username, password})
		}
	}
}
