package support

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
)

// check takes a text with each secret «in guillemets».
func check(t *testing.T, r Redactor, text string) {
	t.Helper()
	var want, got strings.Builder
	for part := range strings.SplitSeq(text, "»") {
		before, _, isSecret := strings.Cut(part, "«")
		if want.WriteString(before); isSecret {
			want.WriteString(secrets.Mark)
		}
	}
	require.NoError(t, r.Copy(t.Context(), &got, strings.NewReader(strings.NewReplacer("«", "", "»", "").Replace(text))))
	assert.Equal(t, want.String(), got.String())
}

func TestSecretsAreFoundByPattern(t *testing.T) {
	line, err := wire.Params{API: "a", Namespace: "n", Host: "h", Token: "«t0k»", Target: "u", TargetDigest: "d", ProviderID: "p", CA: []byte("c")}.KernelLine()
	require.NoError(t, err)
	for _, text := range []string{
		"Kernel command line: " + line + "\r\n",
		wire.BootURL("https://m", "default", "host-0", "") + "«n0-n_ce»... ok",
		wire.MediaURL("https://m", "default", "host-0", "«b7m0123456789abcdef»"),
		"GET /script?nonce=«abc»&mac=1",
		"Authorization: «Basic YTpi»\r\nx-auth-token: «abc»\n",
		`map[Authorization:[«Bearer abc»]] {"X-Auth-Token":["«abc»"]} "Cookie":[]string{"«a=b»"}`,
		`Get "https://«admin:p@ss»@bmc/redfish": EOF`,
		"https://store/os.raw?X-Amz-Signature=«abc»&x=1",
		`{"Password":"«two \" words»","msg":"{\"token\":\"«abc»\"}"} password: «hunter2»`,
		`MY_SECRET=«abc» {"clientSecret":"«abc»"} password = «hunter2»`,
		"  tls.key: «LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWQ==»",
		"kubeadm join --token «abc» --certificate-key «def» --v=5",
		"[bootstrap-token] Using «abcdef.0123456789abcdef»",
		"client-key-data: «LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk=»",
		"got «eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln»",
		`"-----BEGIN EC PRIVATE KEY-----«\nMHcCAQ\n»-----END EC PRIVATE KEY-----\n"` + "\nplain",
		infrav1.ProvisionedRequestAnnotation + infrav1.BindingSuffix + ": «" + strings.Repeat("0f", 32) + "»",
		"sent «" + strings.Repeat("aB3", 14) + "x» and «" + strings.Repeat("A7", 13) + "»",
	} {
		check(t, Redactor{}, text)
	}
}

func TestOrdinaryLinesStay(t *testing.T) {
	check(t, Redactor{}, `failed to get token: connection refused
secrets "host-0-bootstrap-token" not found; --authorization-mode=Node,RBAC rbac.authorization.k8s.io/v1
image digest mismatch: sha256:`+strings.Repeat("0f", 32)+`
Post "https://manager/api/v1/provisioned/default/host-0": EOF
capi-kubeadm-control-plane-controller-man-0 token=""`+"\r\n\xff\x00")
}

func TestBlocksOfSeveralLines(t *testing.T) {
	for _, text := range []string{
		"tiny: provider-id=b7://default/host-0\r\ntiny: user-data: «a: b»\r\ntiny: user-data: «c»\r\ntiny: ready\r\nreboot\r\n",
		"1 host-0   tiny: user-data: «content:»\n2 host-1   powered on\n3 host-0   «its rest»\n4 host-0   tiny: ready\n5 host-0   off\n",
		"tiny: user-data: «cut off»\n" + strings.Repeat("«more»\n", userDataLines) + "next boot\n",
		"ci: -----BEGIN RSA PRIVATE KEY-----\nci: «" + strings.Repeat("Ab+/", 16) + "»\r\nci: «Ag==»\nci: -----END RSA PRIVATE KEY-----\ndone\n",
		"[upload-certs] Using certificate key:\n[ 9.1] cloud-init[5]: «" + strings.Repeat("0f", 32) + "»\n",
	} {
		check(t, Redactor{}, text)
	}
}

func TestKnownValuesAndTheirLines(t *testing.T) {
	r := NewRedactor([]string{"correct horse", "horse battery", "---\n  say \"sesame\"\r\n-----BEGIN PRIVATE KEY-----\na line that is long enough to be clipped\n"})
	check(t, r, `«correct horse battery» --- «say "sesame"» "«say \"sesame\"»" correct hors «a line that is long enough»…`)
	check(t, r, "?q=«correct+horse» /«horse%20battery» «Y29ycmVjdCBob3JzZQ==»")
	check(t, r, "«-----BEGIN PRIVATE KEY-----»\n«b3RoZXI=»\n")
}

func TestAnEndlessLineIsLeftOut(t *testing.T) {
	var got strings.Builder
	require.NoError(t, Redactor{}.Copy(t.Context(), &got, strings.NewReader("a\n"+strings.Repeat(" ", maxLine-3)+"token=abc\nb")))
	assert.Equal(t, "a\n"+tooLong+"b", got.String())
}

func TestFieldsAreFoundByName(t *testing.T) {
	const object = `{"annotations": {"x/bootstrap-token": "?", "x/inspection-request-binding": "?"}, "tokenHash": "0f",
		"automountServiceAccountToken": true, "env": [{"name": "DB_PASSWORD", "value": "?"}, {"name": "HOME", "value": "/"}], "args": ["--token=?", "--password", "?", "plain"]}`
	var tree any
	require.NoError(t, json.Unmarshal([]byte(object), &tree))
	clean, err := json.Marshal(Redactor{}.tree(tree))
	require.NoError(t, err)
	assert.JSONEq(t, strings.ReplaceAll(object, "?", secrets.Mark), string(clean))
}

func TestCopyEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, text := range []string{"a\n", strings.Repeat(" ", 3*maxLine)} {
		var got strings.Builder
		from := strings.NewReader(text)
		require.ErrorIs(t, Redactor{}.Copy(ctx, &got, from), context.Canceled)
		assert.Empty(t, got.String())
		assert.LessOrEqual(t, len(text)-from.Len(), maxLine)
	}
}
