package machine

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/checksum"
)

func TestAMachineWaitsForItsOwnerAndItsCluster(t *testing.T) {
	for name, orphan := range map[string]func(*harness){
		"no owner reference": func(g *harness) { g.Edit(g.Machine, func() { g.Machine.OwnerReferences = nil }) },
		"no owner":           func(g *harness) { g.Delete(g.Owner) },
		"no Cluster":         func(g *harness) { g.Delete(g.cluster) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.free()
			orphan(g)
			version := g.Machine.ResourceVersion
			assert.Equal(t, 10*time.Second, g.pass())
			assert.Equal(t, version, g.Machine.ResourceVersion)
			assert.Nil(t, g.Host.Spec.ConsumerRef)
		})
	}
}

func TestAPauseHaltsEverything(t *testing.T) {
	for name, pause := range map[string]func(*harness){
		"by the Cluster": func(g *harness) { g.Edit(g.cluster, func() { g.cluster.Spec.Paused = new(true) }) },
		"by annotation":  func(g *harness) { g.annotateMachine(clusterv1.PausedAnnotation, "") },
	} {
		t.Run(name, func(t *testing.T) {
			g := newHarness(t)
			g.Edit(g.cluster, func() { g.cluster.Annotations = map[string]string{clusterv1.PausedAnnotation: "true"} })
			g.pass()
			assert.Equal(t, clusterv1.NotPausedReason, conditions.GetReason(g.Machine, clusterv1.PausedCondition), "that annotation pauses no machine")
			boot := g.commands[0]
			assert.NoError(t, boot.Allowed(t.Context()))

			pause(g)
			assert.Error(t, boot.Allowed(t.Context()))
			g.pass()
			assert.True(t, conditions.IsTrue(g.Machine, clusterv1.PausedCondition))
			assert.Empty(t, g.asked())

			g.annotateMachine(infrav1.ForceReleaseAnnotation, "true")
			g.Delete(g.Machine)
			g.pass()
			assert.False(t, g.machineGone())
			assert.Equal(t, "m", g.Host.ConsumerName())
		})
	}
}

// byURL makes the machine take its digest from a file whose every fetch gives
// another, and returns the count of fetches.
func (g *harness) byURL() *int {
	fetches := 0
	g.r.resolveDigest = func(checksum.Request) (checksum.Answer, bool) {
		fetches++
		return checksum.Answer{Digest: nthDigest(fetches)}, true
	}
	g.Edit(g.Machine, func() {
		g.Machine.Spec.TargetImageDigest, g.Machine.Spec.TargetImageDigestURL = "", "https://localhost/a"
	})
	return &fetches
}

func nthDigest(n int) string { return fmt.Sprintf("sha256:%064d", n) }

func TestTheDigestIsStoredBeforeTheClaim(t *testing.T) {
	g := newHarness(t)
	g.free()
	g.byURL()
	var pinAtClaim infrav1.Beskar7Machine
	g.r.client = interceptor.NewClient(g.Client, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if _, ok := obj.(*infrav1.PhysicalHost); ok {
				assert.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(g.Machine), &pinAtClaim))
			}
			return c.Patch(ctx, obj, patch, opts...)
		},
	})
	g.pass()
	assert.Equal(t, nthDigest(1), pinAtClaim.Status.TargetImageDigest)
	assert.Equal(t, "https://localhost/a", pinAtClaim.Status.TargetImageDigestURL)
}

func TestThePinFollowsTheSpecOnlyUntilAHostIsHeld(t *testing.T) {
	g := newHarness(t)
	g.Release()
	fetches, spec := g.byURL(), func() *infrav1.Beskar7MachineSpec { return &g.Machine.Spec }
	for _, step := range []struct {
		name   string
		change func()
		fetch  int
	}{
		{"first", func() {}, 1},
		{"another field", func() { spec().TargetDisk = "sda" }, 1},
		{"a new signature", func() { spec().TargetImageURL += "?signature=a/b" }, 1},
		{"another file", func() { spec().TargetImageDigestURL = "https://localhost/b" }, 2},
		{"another image", func() { spec().TargetImageURL = "http://localhost/new.raw" }, 3},
		{"the claim", g.free, 3},
		{"another file, too late", func() { spec().TargetImageDigestURL = "https://localhost/c" }, 3},
	} {
		g.Edit(g.Machine, step.change)
		g.pass()
		assert.Equal(t, nthDigest(step.fetch), g.Machine.Status.TargetImageDigest, step.name)
	}
	assert.Equal(t, "https://localhost/b", g.Machine.Status.TargetImageDigestURL)

	g.Edit(g.Machine, func() { spec().TargetImageDigest, spec().TargetImageDigestURL = nthDigest(9), "" })
	g.pass()
	assert.Empty(t, g.Machine.Status.TargetImageDigest+g.Machine.Status.TargetImageDigestURL)
	assert.Equal(t, 3, *fetches)
}

// Stored machines may lack status.targetImageName.
func TestAPinWithoutAnImageNameIsKept(t *testing.T) {
	g := newHarness(t)
	g.Release()
	fetches := g.byURL()
	g.Machine.Status.TargetImageDigest, g.Machine.Status.TargetImageDigestURL = nthDigest(7), g.Machine.Spec.TargetImageDigestURL
	require.NoError(t, g.Client.Status().Update(t.Context(), g.Machine))
	g.pass()
	assert.Equal(t, nthDigest(7), g.Machine.Status.TargetImageDigest)
	assert.Zero(t, *fetches)
}

func TestAProvisionedMachineFetchesNoDigest(t *testing.T) {
	g := newHarness(t)
	g.provision()
	fetches := g.byURL()
	g.pass()
	assert.Zero(t, *fetches)
}

func TestAFailedFetchWaitsAsLongAsTheResolverSays(t *testing.T) {
	g := newHarness(t)
	g.Release()
	g.byURL()
	working := g.r.resolveDigest
	g.r.resolveDigest = func(checksum.Request) (checksum.Answer, bool) {
		return checksum.Answer{Err: errors.New("the server answered HTTP 404"), RetryAfter: 4 * time.Minute}, true
	}
	assert.Equal(t, 4*time.Minute, g.pass())
	assert.Contains(t, g.expect(infrav1.PhasePending, infrav1.WaitingForTargetImageDigestReason), "HTTP 404")

	g.r.resolveDigest = working
	g.pass()
	assert.False(t, conditions.Has(g.Machine, infrav1.InfrastructureReadyCondition), "the wait for the digest is over")
}
