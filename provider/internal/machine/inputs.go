package machine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

// offerBootstrapData holds the host back until there is something to give it.
func (p *pass) offerBootstrapData(ctx context.Context) error {
	if p.host.Status.State == infrav1.StateReady {
		// The data is on the disk. What becomes of the Secret no longer matters.
		return nil
	}
	name := p.bootstrapSecret()
	hasData, err := p.hasBootstrapData(ctx)
	switch {
	case err != nil:
		return err
	case name == "":
		p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionFalse, infrav1.WaitingForBootstrapDataReason,
			fmt.Sprintf("Machine %s has no spec.bootstrap.dataSecretName yet. If this lasts, check its bootstrap provider", p.owner.Name))
		p.notReady(infrav1.PhysicalHostNotReadyReason, "Host %s is booted once there is bootstrap data", p.host.Name)
		return halt(poll)
	case !hasData:
		message := fmt.Sprintf("The bootstrap Secret %s does not exist. Check the bootstrap provider", name)
		p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionFalse, infrav1.BootstrapDataUnavailableReason, message)
		return p.fail(infrav1.BootstrapDataUnavailableReason, "%s", message)
	}
	p.markBootstrapReady()
	return p.Hosts.Edit(ctx, p.host, func() { p.signalBootstrapURL(p.host) })
}

func (p *pass) markBootstrapReady() {
	p.set(infrav1.BootstrapDataReadyCondition, metav1.ConditionTrue, infrav1.BootstrapDataReadyReason, "")
}

func (p *pass) bootstrapSecret() string {
	if name := p.owner.Spec.Bootstrap.DataSecretName; name != nil {
		return *name
	}
	return ""
}

// hasBootstrapData takes only the API server's word for it that the Secret is
// missing, since that fails the machine.
func (p *pass) hasBootstrapData(ctx context.Context) (bool, error) {
	key := client.ObjectKey{Namespace: p.machine.Namespace, Name: p.bootstrapSecret()}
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
	url := wire.RouteBootstrap.URL(p.API, host.Namespace, host.Name)
	if host.Status.Bootstrap == nil || host.Status.Bootstrap.URL != url {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, infrav1.BootstrapURLAnnotation, url)
	}
}
