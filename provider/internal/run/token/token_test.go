package token_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

const peer = "127.0.0.2"

// issued is a run with the credentials that were issued at start.
type issued struct {
	*fixture.Run

	t     *testing.T
	store token.Store
	first *token.Credentials
	start time.Time
}

func newIssued(t *testing.T) issued {
	t.Helper()
	run := fixture.NewRun(t, fixture.FakeClient(), "ns")
	first := run.Credentials()
	return issued{run, t, token.Store{Client: run.Client, Live: run.Client}, first, first.Mirror().IssuedAt.Time}
}

func (i issued) secret() *corev1.Secret {
	secret := &corev1.Secret{}
	require.NoError(i.t, i.Client.Get(i.t.Context(), client.ObjectKey{Namespace: "ns", Name: "h-bootstrap-token"}, secret))
	return secret
}

func (i issued) issueAfter(d time.Duration) *token.Credentials {
	c, err := i.store.Issue(i.t.Context(), i.Host, token.Provision, i.Machine, fixture.Timeouts, i.start.Add(d))
	require.NoError(i.t, err)
	return c
}

func TestTheSecretIsAPublicInterface(t *testing.T) {
	i := newIssued(t)
	secret := i.secret()
	assert.True(t, metav1.IsControlledBy(secret, i.Host))
	assert.Equal(t, map[string]string{infrav1.OwnedByLabel: "beskar7-controller-manager", infrav1.HostLabel: "h", "velero.io/exclude-from-backup": "true"}, secret.Labels)

	stamp := func(d time.Duration) string { return i.start.Add(d).UTC().Format(time.RFC3339) }
	for key, want := range map[string]string{
		"plaintext-token": i.first.Token(), "token-issued-at": stamp(0), "token-expires-at": stamp(time.Hour),
		"plaintext-boot-nonce": i.first.Nonce(), "boot-nonce-expires-at": stamp(11 * time.Minute),
		"purpose": "provision", "consumer": "m", "consumer-uid": string(i.Machine.UID),
	} {
		assert.Equal(t, want, string(secret.Data[key]), key)
	}
	assert.Regexp(t, `^[\w-]{43} [\w-]{43}$`, i.first.Token()+" "+i.first.Nonce())
	assert.NotEqual(t, i.first.Token(), i.first.Nonce())
	assert.NotContains(t, fmt.Sprintf("%+v %+v", i.first, i.first.Mirror()), i.first.Token())
}

func TestALongHostNameStillMakesALabel(t *testing.T) {
	meta := token.OwnedMeta(fixture.Host("ns", strings.Repeat("h", 100)), token.SecretSuffix)
	assert.Empty(t, validation.IsValidLabelValue(meta.Labels[infrav1.HostLabel]))
}

func TestIssueKeepsWhatLastsForAWholeRun(t *testing.T) {
	for name, c := range map[string]struct {
		after              time.Duration
		prepare            func(issued)
		newToken, newNonce bool
	}{
		"both are fresh":         {after: time.Minute},
		"the nonce is too short": {after: time.Minute + time.Second, newNonce: true},
		"the token is too short": {after: 20 * time.Minute, newToken: true, newNonce: true},
		"the nonce was used": {newNonce: true, prepare: func(i issued) {
			require.NoError(t, i.store.Consume(t.Context(), i.Credentials(), peer, nil, i.start))
		}},
		"another machine has the name": {newToken: true, newNonce: true, prepare: func(i issued) { i.Machine.UID = "other" }},
	} {
		t.Run(name, func(t *testing.T) {
			i := newIssued(t)
			if c.prepare != nil {
				c.prepare(i)
			}
			version := i.secret().ResourceVersion
			next := i.issueAfter(c.after)
			assert.Equal(t, c.newToken, next.Token() != i.first.Token(), "token")
			assert.Equal(t, c.newNonce, next.Nonce() != i.first.Nonce(), "nonce")
			assert.Equal(t, c.newNonce, version != i.secret().ResourceVersion, "write")
			assert.True(t, next.IssuedTo(i.Machine))
			assert.False(t, next.Consumed())
		})
	}
}

func TestLifetimesFollowTheTimeouts(t *testing.T) {
	i := newIssued(t)
	long := token.Timeouts{Inspection: 2 * time.Hour, Deployment: 5 * time.Hour}
	c, err := i.store.Issue(t.Context(), i.Host, token.Provision, i.Machine, long, i.start)
	require.NoError(t, err)
	assert.NoError(t, c.CheckNonce(c.Nonce(), peer, i.start.Add(long.Inspection)))
	assert.NoError(t, c.CheckBearer(c.Token(), i.start.Add(long.Inspection+long.Deployment)))
}

func TestIssueKeepsOtherKeys(t *testing.T) {
	i := newIssued(t)
	secret := i.secret()
	i.Edit(secret, func() { secret.Data["other"] = []byte("kept") })
	i.issueAfter(2 * time.Hour)
	assert.Equal(t, "kept", string(i.secret().Data["other"]))
}

func TestAnOutageIsNoRefusal(t *testing.T) {
	i := newIssued(t)
	_, err := token.Store{Client: fixture.Unreadable[*corev1.Secret](i.Client)}.Get(t.Context(), i.Host)
	require.Error(t, err)
	assert.False(t, token.IsDenied(err))
	assert.False(t, token.IsAbsent(err))
}

func TestCheckBearer(t *testing.T) {
	i := newIssued(t)
	good := i.first.Token()
	require.NoError(t, i.first.CheckBearer(good, i.start.Add(time.Hour-time.Second)))
	require.ErrorIs(t, i.first.CheckBearer(good, i.start.Add(time.Hour)), token.ErrExpired)
	require.ErrorIs(t, i.first.CheckBearer(i.first.Nonce(), i.start), token.ErrWrong)
	require.ErrorIs(t, i.first.CheckBearer("", i.start), token.ErrWrong)

	secret := i.secret()
	i.Edit(secret, func() { secret.Data["token-expires-at"] = []byte("never") })
	require.ErrorIs(t, i.Credentials().CheckBearer(good, i.start), token.ErrExpired)
}

func TestCredentialsEndWithTheirClaim(t *testing.T) {
	for name, change := range map[string]func(*infrav1.PhysicalHostSpec){
		"released":                     func(s *infrav1.PhysicalHostSpec) { s.ConsumerRef = nil },
		"claimed by another":           func(s *infrav1.PhysicalHostSpec) { s.ConsumerRef.Name = "other" },
		"claimed again under the name": func(s *infrav1.PhysicalHostSpec) { s.ConsumerRef.UID = "other" },
	} {
		i := newIssued(t)
		i.Edit(i.Host, func() {
			i.first.Sign(i.Host, infrav1.ProvisionedRequestAnnotation, infrav1.RequestProvisioned, nil)
			change(&i.Host.Spec)
		})
		c := i.Credentials()
		require.ErrorIs(t, c.CheckBearer(c.Token(), i.start), token.ErrOtherClaim, name)
		require.ErrorIs(t, c.CheckNonce(c.Nonce(), peer, i.start), token.ErrOtherClaim, name)
		assert.False(t, c.Verify(i.Host, infrav1.ProvisionedRequestAnnotation, nil), name)
		assert.False(t, c.IssuedTo(i.Machine), name)
	}
}

func TestCutExpiryOnlyShortensAndWritesOnce(t *testing.T) {
	i := newIssued(t)
	require.NoError(t, i.store.CutExpiry(t.Context(), i.Credentials(), i.start))
	cut := i.secret()
	require.NoError(t, i.store.CutExpiry(t.Context(), i.Credentials(), i.start.Add(time.Minute)))
	assert.Equal(t, cut, i.secret())
	require.NoError(t, i.Credentials().CheckBearer(i.first.Token(), i.start.Add(5*time.Minute-time.Second)))
	assert.ErrorIs(t, i.Credentials().CheckBearer(i.first.Token(), i.start.Add(5*time.Minute)), token.ErrExpired)
}

func TestANonceServesOneClientBriefly(t *testing.T) {
	i := newIssued(t)
	nonce, racer := i.first.Nonce(), i.Credentials()
	require.NoError(t, i.store.Consume(t.Context(), i.first, peer, nil, i.start))
	assert.True(t, apierrors.IsConflict(i.store.Consume(t.Context(), racer, "127.0.0.3", nil, i.start)))
	assert.False(t, racer.Consumed(), "a failed write changes nothing")

	c := i.Credentials()
	require.NoError(t, c.CheckNonce(nonce, peer, i.start.Add(2*time.Minute)))
	require.NoError(t, i.store.Consume(t.Context(), c, peer, nil, i.start.Add(2*time.Minute)))
	require.ErrorIs(t, c.CheckNonce(nonce, peer, i.start.Add(2*time.Minute+time.Second)), token.ErrUsed)
	require.ErrorIs(t, c.CheckNonce(nonce, "127.0.0.3", i.start), token.ErrUsed)

	mirror := c.Mirror()
	assert.Equal(t, sha(nonce), mirror.BootNonceHash)
	assert.Equal(t, sha(nonce), mirror.BootNonceConsumedHash)
	assert.Equal(t, hmacOf(nonce, peer), mirror.BootNonceConsumedClientHash)
	assert.Equal(t, sha(c.Token()), mirror.TokenHash)
	assert.Equal(t, i.start, mirror.BootNonceConsumedAt.Time)
}

func sha(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func hmacOf(key, message string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return fmt.Sprintf("%x", h.Sum(nil))
}

func TestBindingFormat(t *testing.T) {
	i := newIssued(t)
	const key = "infrastructure.cluster.x-k8s.io/inspection-result-ref"
	i.first.Sign(i.Host, key, "h-inspection-result", []byte("{}"))
	want := hmacOf(i.first.Token(), strings.Join([]string{
		"beskar7-callback-binding-v1", key, "ns", "h", string(i.Host.UID), string(i.Machine.UID),
		sha(i.first.Nonce()), sha("{}"), "h-inspection-result",
	}, "\x00"))
	assert.Equal(t, map[string]string{key: "h-inspection-result", key + "-binding": want}, i.Host.Annotations)
	assert.True(t, i.first.Verify(i.Host, key, []byte("{}")))
	assert.False(t, i.first.Verify(i.Host, key, []byte(`{"model":"rewritten"}`)))
}

func TestForgedAndStaleSignalsDoNotVerify(t *testing.T) {
	const key, binding = infrav1.InspectionRequestAnnotation, infrav1.InspectionRequestAnnotation + infrav1.BindingSuffix
	for name, tamper := range map[string]func(*issued){
		"no binding":     func(i *issued) { delete(i.Host.Annotations, binding) },
		"edited value":   func(i *issued) { i.Host.Annotations[key] = infrav1.RequestInspectComplete },
		"another host":   func(i *issued) { i.Host.Name = "other" },
		"an older boot":  func(i *issued) { i.first = i.issueAfter(5 * time.Minute) },
		"no credentials": func(i *issued) { i.first = nil },
	} {
		i := newIssued(t)
		i.first.Sign(i.Host, key, infrav1.RequestInspect, nil)
		require.True(t, i.first.Verify(i.Host, key, nil))
		tamper(&i)
		assert.False(t, i.first.Verify(i.Host, key, nil), name)
	}
}

func TestASecretThatRecordsNoUIDGoesByTheMachinesName(t *testing.T) {
	for uid, want := range map[string]error{"": nil, "a namesake's": token.ErrOtherClaim} {
		i := newIssued(t)
		secret := &corev1.Secret{ObjectMeta: token.OwnedMeta(i.Host, token.SecretSuffix)}
		i.Edit(secret, func() { secret.Data["consumer-uid"] = []byte(uid) })
		_, err := i.store.Machine(t.Context(), i.Credentials())
		assert.Equal(t, want, err)
	}
}

func TestABindingCountsOnlyForItsPurpose(t *testing.T) {
	const key = infrav1.ProvisionedRequestAnnotation
	i := newIssued(t)
	secret := i.secret()
	store := func(purpose string) *token.Credentials {
		i.Edit(secret, func() { secret.Data["purpose"] = []byte(purpose) })
		return i.Credentials()
	}
	i.Edit(i.Host, func() { i.first.Sign(i.Host, key, infrav1.RequestProvisioned, nil) })
	assert.True(t, store("").Verify(i.Host, key, nil), "a Secret without a purpose is a machine's")
	assert.False(t, store("erase").Current(), "a claimed host has no run of its own")

	i.Release()
	i.Edit(i.Host, func() { ownership.StoreJob(i.Host, &ownership.Job{ID: "id", Mode: wire.ModeErase}) })
	assert.False(t, store("erase").Current(), "a machine's token does not become the host's")
	own, err := i.store.Issue(t.Context(), i.Host, "erase", nil, fixture.Timeouts, i.start)
	require.NoError(t, err)
	assert.NotEqual(t, i.first.Token(), own.Token())
	i.Edit(i.Host, func() { own.Sign(i.Host, key, infrav1.RequestProvisioned, nil) })
	assert.True(t, store("erase").Verify(i.Host, key, nil))
	assert.False(t, store("inspect").Verify(i.Host, key, nil))
}
