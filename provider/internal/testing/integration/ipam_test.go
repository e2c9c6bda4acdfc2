package integration

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const ipamFinalizer = "ipam.example.com/release"

// ipam plays an IPAM provider as strictly as Cluster API's contract allows: it neither serves
// nor frees a claim whose Cluster is paused or missing. It has one pool, of a /24 with a gateway.
type ipam struct {
	*testEnv
	pool []string
	// busy is held during each pass.
	busy sync.Mutex
}

func (s *testEnv) startIPAM(pool ...string) *ipam {
	p, ctx, changed := &ipam{testEnv: s, pool: pool}, s.t.Context(), make(chan struct{}, 1)
	wake := func(watch.Event) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	s.follow(&ipamv1.IPAddressClaimList{}, wake)
	s.follow(&clusterv1.ClusterList{}, wake)
	go func() {
		for ctx.Err() == nil {
			select {
			case <-changed:
				p.pass(ctx)
			case <-ctx.Done():
			}
		}
	}()
	return p
}

// pass drops its errors: a write fails only for another, which brings the next pass.
func (p *ipam) pass(ctx context.Context) {
	p.busy.Lock()
	defer p.busy.Unlock()
	var claims ipamv1.IPAddressClaimList
	_ = env.Client.List(ctx, &claims, client.InNamespace(p.namespace))
	for _, claim := range claims.Items {
		if name := cmp.Or(claim.Spec.ClusterName, claim.Labels[clusterv1.ClusterNameLabel]); name != "" {
			cluster := &clusterv1.Cluster{ObjectMeta: p.named(name)}
			if p.reread(cluster) != nil || ptr.Deref(cluster.Spec.Paused, false) {
				continue
			}
		}
		_ = p.serve(ctx, &claim)
	}
}

func (p *ipam) serve(ctx context.Context, claim *ipamv1.IPAddressClaim) error {
	address := &ipamv1.IPAddress{ObjectMeta: p.named(claim.Name)}
	switch {
	case !claim.DeletionTimestamp.IsZero():
		_ = env.Client.Delete(ctx, address)
		controllerutil.RemoveFinalizer(claim, ipamFinalizer)
		return env.Client.Update(ctx, claim)
	case controllerutil.AddFinalizer(claim, ipamFinalizer):
		return env.Client.Update(ctx, claim)
	case claim.Status.AddressRef.Name != "":
		return nil
	case p.reread(address) != nil:
		taken, err := p.taken()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(p.pool, func(ip string) bool { return !slices.Contains(taken, ip) })
		if i < 0 {
			meta.SetStatusCondition(&claim.Status.Conditions, metav1.Condition{
				Type: ipamv1.IPAddressClaimReadyCondition, Status: metav1.ConditionFalse, Reason: ipamv1.IPAddressClaimReadyPoolExhaustedReason,
			})
			return env.Client.Status().Update(ctx, claim)
		}
		address.Spec = ipamv1.IPAddressSpec{
			ClaimRef: ipamv1.IPAddressClaimReference{Name: claim.Name}, PoolRef: claim.Spec.PoolRef,
			Address: p.pool[i], Prefix: new(int32(24)), Gateway: "127.7.0.1",
		}
		if err := env.Client.Create(ctx, address); err != nil {
			return err
		}
	}
	claim.Status = ipamv1.IPAddressClaimStatus{AddressRef: ipamv1.IPAddressReference{Name: address.Name}}
	return env.Client.Status().Update(ctx, claim)
}

func (p *ipam) taken() (taken []string, err error) {
	var addresses ipamv1.IPAddressList
	err = env.Client.List(p.t.Context(), &addresses, client.InNamespace(p.namespace))
	for _, address := range addresses.Items {
		taken = append(taken, address.Spec.Address)
	}
	return taken, err
}

func (p *ipam) claims() []ipamv1.IPAddressClaim {
	p.t.Helper()
	var claims ipamv1.IPAddressClaimList
	require.NoError(p.t, env.Client.List(p.t.Context(), &claims, client.InNamespace(p.namespace)))
	return claims.Items
}

// awaitTaken waits until exactly these addresses are out, and no other claim is left.
func (p *ipam) awaitTaken(want ...string) {
	p.t.Helper()
	p.eventually(func(c *assert.CollectT) {
		taken, err := p.taken()
		require.NoError(c, err)
		assert.ElementsMatch(c, want, taken)
		assert.Len(c, p.claims(), len(want))
	})
}
