package patcher_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestWritesAreLockedAndRemembered(t *testing.T) {
	c, host := fixture.FakeClient(), fixture.Host("ns", "h")
	require.NoError(t, c.Create(t.Context(), host))
	p, cached := patcher.New(c), host.DeepCopy()

	require.NoError(t, p.Edit(t.Context(), host, func() {}))
	assert.Equal(t, cached.ResourceVersion, host.ResourceVersion, "no change, no write")
	assert.False(t, p.Stale(cached))

	require.NoError(t, p.EditStatus(t.Context(), host, func() { host.Status.State = infrav1.StateAvailable }))
	require.NoError(t, p.Edit(t.Context(), host, func() { host.Labels = map[string]string{"by": "winner"} }))
	assert.Equal(t, infrav1.StateAvailable, host.Status.State)
	assert.True(t, p.Stale(cached))
	assert.False(t, p.Stale(host))
	assert.True(t, apierrors.IsConflict(p.Edit(t.Context(), cached, func() { cached.Labels = map[string]string{"by": "loser"} })))

	p.Forget(client.ObjectKeyFromObject(host))
	assert.False(t, p.Stale(cached))
}

func TestRetryRepeatsConflictsAndHidesNoOtherError(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "x", nil)
	for _, last := range []error{nil, context.DeadlineExceeded, context.Canceled} {
		for _, results := range [][]error{{last}, {conflict, conflict, last}} {
			assert.Equal(t, last, patcher.Retry(func() error {
				next := results[0]
				results = results[1:]
				return next
			}))
			assert.Empty(t, results)
		}
	}
}
