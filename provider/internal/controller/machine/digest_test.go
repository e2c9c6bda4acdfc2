package machine

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/checksum"
)

func TestAPassDoesNotWaitForTheChecksumServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	g := newHarness(t)
	g.free()
	g.r.resolveDigest = checksum.NewResolver(t.Context()).Resolve
	g.r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
	defer g.r.queue.ShutDown()
	g.Edit(g.Machine, func() {
		g.Machine.Spec.TargetImageDigest, g.Machine.Spec.TargetImageDigestURL = "", "https://"+listener.Addr().String()+"/SHA256SUMS"
	})

	version := g.Machine.ResourceVersion
	g.pass()
	require.Equal(t, version, g.Machine.ResourceVersion, "the pass has ended with the fetch under way, and wrote nothing")
	assert.Nil(t, g.Host.Spec.ConsumerRef)

	hung, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, hung.Close())
	woken, _ := g.r.queue.Get()
	assert.Equal(t, g.Machine.Name, woken.Name)
	g.pass()
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForTargetImageDigestReason), "cannot be reached")
}
