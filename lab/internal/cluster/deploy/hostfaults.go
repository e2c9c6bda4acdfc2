package deploy

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// probeAnnotation, on a host's Secret, has no meaning of its own. The provider
// probes the BMC after any change to that Secret.
const probeAnnotation = "b7lab/probe-requested"

// Probe makes the provider probe the BMC of one of the lab's hosts now.
func (t Target) Probe(ctx context.Context, host string) error {
	secret := &corev1.Secret{ObjectMeta: named(host + credentialsSuffix)}
	return t.patch(ctx, secret, `{"metadata": {"annotations": %s}}`, map[string]time.Time{probeAnnotation: time.Now().UTC()})
}

// Connect gives the PhysicalHost of that name, unless it is gone, the address and
// credentials of a server.
func (t Target) Connect(ctx context.Context, name string, to Host) error {
	host := to.object(name)
	return t.patch(ctx, host, `{"spec": {"redfishConnection": %s}}`, host.Spec.RedfishConnection)
}

// SetPassword writes a host's password into its Secret, unless that is gone.
func (t Target) SetPassword(ctx context.Context, host Host) error {
	return t.patch(ctx, host.Credentials(), `{"data": {"password": %s}}`, []byte(host.Password))
}

// patch merges format, with value as JSON in it, into an object, unless that is gone.
func (t Target) patch(ctx context.Context, object client.Object, format string, value any) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, toJSON(value)))
	return client.IgnoreNotFound(t.Client.Patch(ctx, object, patch))
}

// CreateHost registers a server under a name, unless that is taken. It does not wait
// for the provider, since the server may have a fault.
func (t Target) CreateHost(ctx context.Context, name string, server Host) error {
	return await(ctx, func(ctx context.Context) error {
		_, err := t.create(ctx, server.object(name))
		return err
	})
}

// DeleteHost returns when a PhysicalHost is gone.
func (t Target) DeleteHost(ctx context.Context, name string) error {
	host := &infrav1.PhysicalHost{ObjectMeta: named(name)}
	if err := t.Client.Delete(ctx, host); err != nil {
		return client.IgnoreNotFound(err)
	}
	return await(ctx, func(ctx context.Context) error {
		err := t.Client.Get(ctx, client.ObjectKeyFromObject(host), host)
		if err == nil {
			return fmt.Errorf("the provider has not removed its finalizer from %s; is it paused?", name)
		}
		return client.IgnoreNotFound(err)
	})
}

// RestoreHost replaces a PhysicalHost as a restore from a backup does: it keeps its
// spec, labels and annotations, but has a new UID and no status.
func (t Target) RestoreHost(ctx context.Context, name string) error {
	host := &infrav1.PhysicalHost{ObjectMeta: named(name)}
	if err := t.Client.Get(ctx, client.ObjectKeyFromObject(host), host); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no PhysicalHost %s to restore; heal the host first", name)
	} else if err != nil {
		return err
	}
	if err := t.DeleteHost(ctx, name); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		_, err := t.create(ctx, &infrav1.PhysicalHost{
			ObjectMeta: metav1.ObjectMeta{Namespace: host.Namespace, Name: name, Labels: host.Labels, Annotations: host.Annotations},
			Spec:       host.Spec,
		})
		return err
	})
}
