package manager_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

// env is shared by every test of the manifests, the CRDs and the running
// manager, because a control plane takes seconds to start.
var env *testenv.Env

func TestMain(m *testing.M) { os.Exit(testenv.Main(m, &env)) }

const (
	timeout = time.Minute
	tick    = 10 * time.Millisecond
)

// eventually rereads obj until check passes.
func eventually(t *testing.T, obj client.Object, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, env.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		check(c)
	}, timeout, tick)
}

// edit applies a change to obj, whatever else has changed it meanwhile.
func edit(t *testing.T, obj client.Object, change func()) {
	t.Helper()
	before, ok := obj.DeepCopyObject().(client.Object)
	require.True(t, ok)
	change()
	require.NoError(t, env.Client.Patch(t.Context(), obj, client.MergeFrom(before)))
}
