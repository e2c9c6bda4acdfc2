package token_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// leaveOver gives the Secret to an earlier host of the same name.
func (i issued) leaveOver(change func(*corev1.Secret)) *corev1.Secret {
	secret := i.secret()
	secret.OwnerReferences[0].UID = "an earlier host"
	secret.Data["other"] = []byte("old")
	change(secret)
	require.NoError(i.t, i.Client.Update(i.t.Context(), secret))
	return i.secret()
}

func TestAForeignSecretIsNeitherUsedNorAdoptedNorDeleted(t *testing.T) {
	for name, change := range map[string]func(*corev1.Secret){
		"no owner":      func(s *corev1.Secret) { s.OwnerReferences = nil },
		"another name":  func(s *corev1.Secret) { s.OwnerReferences[0].Name = "other" },
		"another kind":  func(s *corev1.Secret) { s.OwnerReferences[0].Kind = "Beskar7Machine" },
		"another group": func(s *corev1.Secret) { s.OwnerReferences[0].APIVersion = "example.com/v1" },
		"a finalizer":   func(s *corev1.Secret) { s.Finalizers = []string{"example.com/keep"} },
		"a second owner": func(s *corev1.Secret) {
			s.OwnerReferences = append(s.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "c", UID: "c"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			i := newIssued(t)
			before := i.leaveOver(change)
			_, err := i.store.Get(t.Context(), i.Host)
			require.ErrorIs(t, err, token.ErrForeign)
			_, err = i.store.Issue(t.Context(), i.Host, token.Provision, i.Machine, fixture.Timeouts, i.start)
			require.ErrorIs(t, err, token.ErrForeign)
			assert.True(t, token.IsAbsent(err))
			assert.Equal(t, before, i.secret())
		})
	}
}

func TestTheSecretOfAnEarlierHostMakesWay(t *testing.T) {
	i := newIssued(t)
	before := i.leaveOver(func(*corev1.Secret) {})
	_, err := i.store.Get(t.Context(), i.Host)
	require.ErrorIs(t, err, token.ErrMissing)
	assert.Equal(t, before, i.secret(), "a read deletes nothing")

	assert.NotEqual(t, i.first.Token(), i.issueAfter(0).Token())
	assert.True(t, metav1.IsControlledBy(i.secret(), i.Host))
	assert.NotContains(t, i.secret().Data, "other")
}

func TestAnEarlierHostFromACacheLeavesTheSecretOfTheLatest(t *testing.T) {
	i := newIssued(t)
	before := i.secret()
	i.Host.UID = "an earlier host"
	_, err := i.store.Issue(t.Context(), i.Host, token.Provision, i.Machine, fixture.Timeouts, i.start)
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, before, i.secret())
}
