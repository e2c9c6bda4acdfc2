//go:build e2e && long

package networks_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

const releaseFinalizer = "ipam.cluster.x-k8s.io/ReleaseAddress"

// playedPool does for one claim what Cluster API's contract asks of an IPAM provider. The
// lab has no real one, but its CRDs and webhooks for claims and addresses are Cluster API's.
type playedPool struct {
	client  client.Client
	name    string
	claim   ipamv1.IPAddressClaim
	address ipamv1.IPAddress
}

func newPlayedPool(t *testing.T, cfg *envconf.Config, name string) *playedPool {
	c := cfg.Client().Resources().GetControllerRuntimeClient()
	require.NoError(t, ipamv1.AddToScheme(c.Scheme()))
	return &playedPool{client: c, name: name}
}

// allocate answers the one claim that there is.
func (p *playedPool) allocate(t *testing.T, cluster, address string, prefix int32) {
	claims := suite.WaitFor(t, suite.ClusterTimeout, func(ctx context.Context) (claims ipamv1.IPAddressClaimList, err error) {
		err = p.client.List(ctx, &claims)
		return claims, err
	}, func(claims ipamv1.IPAddressClaimList) bool { return len(claims.Items) > 0 })
	require.Len(t, claims.Items, 1)
	p.claim = claims.Items[0]
	assert.Equal(t, p.name, p.claim.Spec.PoolRef.Name)
	assert.Equal(t, cluster, p.claim.Labels[clusterv1.ClusterNameLabel])

	before := p.claim.DeepCopy()
	controllerutil.AddFinalizer(&p.claim, releaseFinalizer)
	require.NoError(t, p.client.Patch(t.Context(), &p.claim, client.MergeFrom(before)))
	p.address = ipamv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.claim.Namespace, Name: p.claim.Name},
		Spec: ipamv1.IPAddressSpec{
			ClaimRef: ipamv1.IPAddressClaimReference{Name: p.claim.Name}, PoolRef: p.claim.Spec.PoolRef, Address: address, Prefix: &prefix,
		},
	}
	require.NoError(t, controllerutil.SetControllerReference(&p.claim, &p.address, p.client.Scheme()))
	require.NoError(t, p.client.Create(t.Context(), &p.address))
	before = p.claim.DeepCopy()
	p.claim.Status.AddressRef.Name = p.address.Name
	require.NoError(t, p.client.Status().Patch(t.Context(), &p.claim, client.MergeFrom(before)))
}

// release waits until the claim is deleted, calls check at once, and takes the address back.
func (p *playedPool) release(t *testing.T, check func()) {
	key := client.ObjectKeyFromObject(&p.claim)
	claim := suite.WaitFor(t, suite.ProvisionTimeout, func(ctx context.Context) (claim ipamv1.IPAddressClaim, err error) {
		err = p.client.Get(ctx, key, &claim)
		return claim, err
	}, func(claim ipamv1.IPAddressClaim) bool { return claim.DeletionTimestamp != nil })
	check()
	require.NoError(t, client.IgnoreNotFound(p.client.Delete(t.Context(), &p.address)))
	suite.WaitFor(t, suite.ClusterTimeout, func(ctx context.Context) (gone bool, err error) {
		if err := p.client.Get(ctx, key, &claim); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		controllerutil.RemoveFinalizer(&claim, releaseFinalizer)
		return false, p.client.Update(ctx, &claim)
	}, func(gone bool) bool { return gone })
}
