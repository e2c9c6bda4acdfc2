package invariant

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	password = `open "sesame" & <enter>`
	token    = "TOKEN0123456789"
	nonce    = "NONCE0123456789"
	joinLine = `runcmd: ["join", "abcdef.0123456789"]`
	userData = "#cloud-config\n" + joinLine + "\nhostname: a\n"
)

func secretWith(keysAndValues ...string) step {
	object := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Data: map[string][]byte{}}
	for i := 0; i < len(keysAndValues); i += 2 {
		object.Data[keysAndValues[i]] = []byte(keysAndValues[i+1])
	}
	return func(c *Checker) { c.Secret(object) }
}

var known = secretWith("username", "administrator", "password", password+"\n", "plaintext-token", token, "plaintext-boot-nonce", nonce, "value", userData)

func logged(content string) step {
	return func(c *Checker) { c.Text(Text{Source: "the log", Host: "host-1", Content: content}) }
}

func printedByOS(content string) step {
	return func(c *Checker) { c.Text(Text{Source: "the log", Host: "host-1", Content: content, FromOS: true}) }
}

func chatter(lines int) step {
	return func(c *Checker) {
		for range lines {
			logged("all is well")(c)
		}
	}
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestNoSecretShown(t *testing.T) {
	shows := func(what string, steps ...step) testCase {
		return fires("the log shows the "+what+" in the Secret s", steps...)
	}
	runCases(t, NoSecretShown, "host-1", map[string]testCase{
		"a password":                shows("password", known, logged("with "+password)),
		"basic authentication":      shows("password", known, logged("Basic "+inBase64("administrator:"+password))),
		"a password in a JSON log":  shows("password", known, logged(`{"msg":"open \"sesame\" & <enter>"}`)),
		"a password in an object":   shows("password", known, logged(`{"message":"open \"sesame\" \u0026 \u003center\u003e"}`)),
		"a password in a query":     shows("password", known, logged("?p=open+%22sesame%22+%26+%3Center%3E")),
		"a password in a path":      shows("password", known, logged("/open%20%22sesame%22%20&%20%3Center%3E")),
		"a token and nothing else":  shows("token", known, logged(token)),
		"a token in Base64":         shows("token", known, logged("data: "+inBase64(token))),
		"a nonce":                   shows("boot nonce", known, logged("GET /boot/"+nonce+"/x")),
		"a line of bootstrap data":  shows("bootstrap data", known, logged("got "+joinLine)),
		"escaped bootstrap data":    shows("bootstrap data", known, logged(`"#cloud-config\nruncmd: [\"join\", \"abcdef.0123456789\"]\nhost…`)),
		"bootstrap data in Base64":  shows("bootstrap data", known, logged(inBase64(userData))),
		"a token from the OS":       shows("token", known, printedByOS(joinLine+token)),
		"a token that was replaced": shows("token", known, secretWith("plaintext-token", "ANOTHER0123456789"), logged(token)),
		"before its Secret is seen": shows("token", chatter(2*maxRecent-1), logged(token), chatter(maxRecent-1), known, known),
		"a medium's URL":            fires("the log shows the URL of a boot medium", logged("Image /media/default/host-1/b7m0123456789abcdef/a.iso")),

		"a pod's random name":              silent(logged("manager-b7m2456")),
		"the tiny OS prints its user-data": silent(known, printedByOS("tiny: user-data: "+joinLine)),
		"it does so before the Secret":     silent(printedByOS("tiny: user-data: "+joinLine), known),
		"a user's name":                    silent(known, logged("as administrator")),
		"the start of a token":             silent(known, logged(token[:len(token)-1])),
		"a password as short as a word":    silent(secretWith("password", "admin"), logged("admin")),
		"empty bootstrap data":             silent(secretWith("value", "#cloud-config\n"), logged("format #cloud-config\n")),
		"other keys":                       silent(secretWith("consumer", "a-machine-with-a-long-name"), logged("a-machine-with-a-long-name")),
		"too long ago to be kept":          silent(logged(token), chatter(2*maxRecent), known),
	})
}

func TestNothingForDecoy(t *testing.T) {
	sent := func(header, whole string) step {
		return func(c *Checker) { c.Decoy(&http.Request{Header: http.Header{header: {"x"}}}, whole) }
	}
	runCases(t, NothingForDecoy, "", map[string]testCase{
		"a known password": fires("the decoy was sent the password in the Secret s", known, sent("Authorization", inBase64("administrator:"+password))),
		"a token":          fires("the decoy was sent the token in the Secret s", known, sent("Accept", "GET /?t="+token)),
		"any password":     fires("the decoy was sent the header Authorization", sent("Authorization", "")),
		"a session":        fires("the decoy was sent the header X-Auth-Token", sent("X-Auth-Token", "")),
		"a cookie":         fires("the decoy was sent the header Cookie", sent("Cookie", "")),
		"no credential":    silent(known, sent("Accept", "GET /redfish/v1/")),
	})
}

func TestRedact(t *testing.T) {
	c := New(rack{}, nil)
	all(known, secretWith("plaintext-token", token+"-and-more"))(c)
	for text, want := range map[Text]string{
		{Content: "all is well"}:                         "all is well",
		{Content: token + nonce + ", " + password + "."}: "[secret][secret], [secret].",
		{Content: token + "-and-more"}:                   "[secret]",
		{Content: "/b7m0123456789abcdef/a.iso"}:          "/[secret]/a.iso",
		{Content: userData}:                              "[secret]",
		{Content: joinLine + token, FromOS: true}:        joinLine + "[secret]",
	} {
		assert.Equal(t, want, c.Redact(text))
	}
}

func TestAViolationShowsNoSecret(t *testing.T) {
	runCases(t, OneConsumer, "host-1", map[string]testCase{
		"in a name": fires("[secret] took host-1 while a held it", known, held("a", inUse), held(token, inUse)),
	})
}
