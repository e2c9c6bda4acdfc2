package machine

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/bootstrapdata"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// offerBootstrapData holds the host back until there is something to give it.
func (p *pass) offerBootstrapData(ctx context.Context) error {
	if p.run().Ended() {
		// What becomes of the Secret no longer matters.
		return nil
	}
	name := bootstrapSecret(p.owner)
	if name == "" {
		return p.waitForBootstrapData(infrav1.WaitingForBootstrapDataReason,
			fmt.Sprintf("Machine %s has no spec.bootstrap.dataSecretName yet. If this lasts, check its bootstrap provider", p.owner.Name))
	}
	if err := p.checkSecret(ctx, &p.checkedData, name, fmt.Sprint(bootstrapdata.OSOf(p.machine, p.host)), func() error { return p.checkBootstrapData(ctx, name) }); err != nil {
		return err
	}
	p.markBootstrapReady()
	return p.Hosts.Edit(ctx, p.host, func() { p.signalBootstrapURL(p.host) })
}

// checkBootstrapData requeues unless an image can use what the Secret holds. Until
// the host is booted, a correction of the Secret is all that it takes.
func (p *pass) checkBootstrapData(ctx context.Context, name string) error {
	secret := &corev1.Secret{}
	err := p.live.Get(ctx, client.ObjectKey{Namespace: p.machine.Namespace, Name: name}, secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	reason, message := infrav1.BootstrapDataUnavailableReason, fmt.Sprintf("The bootstrap Secret %s does not exist. Check the bootstrap provider", name)
	if err == nil {
		if _, err = bootstrapdata.From(secret, bootstrapdata.OSOf(p.machine, p.host)); err == nil {
			return nil
		}
		reason, message = infrav1.BootstrapDataInvalidReason, fmt.Sprintf("The bootstrap Secret %s %v", name, err)
		if !p.run().Active() {
			return p.waitForBootstrapData(reason, message)
		}
	}
	err = p.failUnlessMovedOn(ctx, run.Failure{Cause: infrav1.CauseBootstrapData, Reason: reason, Message: message})
	if p.status.Phase == infrav1.PhaseFailed {
		p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionFalse, reason, message)
	}
	return err
}

func (p *pass) waitForBootstrapData(reason, message string) error {
	p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionFalse, reason, message)
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Host %s is booted once there is usable bootstrap data", p.host.Name)
	return requeue(poll)
}

func (p *pass) markBootstrapReady() {
	p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionTrue, infrav1.BootstrapDataReadyReason, "")
}

func bootstrapSecret(owner *clusterv1.Machine) string {
	return ptr.Deref(owner.Spec.Bootstrap.DataSecretName, "")
}

// hasBootstrapData reports whether the Secret exists, whatever it holds.
func (p *pass) hasBootstrapData(ctx context.Context) (bool, error) {
	key := client.ObjectKey{Namespace: p.machine.Namespace, Name: bootstrapSecret(p.owner)}
	if key.Name == "" {
		return false, nil
	}
	secret := token.SecretMetadata()
	err := p.cache.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		err = p.live.Get(ctx, key, secret)
	}
	return err == nil, client.IgnoreNotFound(err)
}

// signalBootstrapURL changes host in memory, unless its status has the URL already.
func (p *pass) signalBootstrapURL(host *infrav1.PhysicalHost) {
	url := wire.RouteBootstrap.URL(p.Scripts.API, host.Namespace, host.Name)
	if host.Status.Bootstrap == nil || host.Status.Bootstrap.URL != url {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.BootstrapURLAnnotation, url)
	}
}
