package machine

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
)

// checkRun fails a machine whose run cannot end well any more, so that it does not
// sit out a timeout. It reads the token Secret only if that or a setting has changed.
func (p *pass) checkRun(ctx context.Context) error {
	state := fmt.Sprint(bootscript.Settings(p.host, p.machine))
	return p.checkSecret(ctx, &p.soundTokens, p.host.Name+token.SecretSuffix, state, func() error {
		_, err := p.runCredentials(ctx)
		return err
	})
}

// runCredentials returns the credentials with which the server was started, and fails
// the machine if they are gone, or if the spec is no longer that of the boot script.
func (p *pass) runCredentials(ctx context.Context) (*token.Credentials, error) {
	credentials, err := p.tokens.Get(ctx, p.host)
	if err != nil && !token.IsAbsent(err) {
		return nil, err
	}
	if !credentials.Intact() {
		reason := infrav1.InspectionFailedReason
		if p.host.Status.State == infrav1.StateDeploying {
			reason = infrav1.DeploymentFailedReason
		}
		return nil, p.failMidRun(ctx, infrav1.CauseConfiguration, reason,
			"The token Secret %s was deleted or replaced during the run, which locks the inspector out. Find out what did that",
			p.host.Name+token.SecretSuffix)
	}
	if changed := bootscript.Changed(credentials, p.host, p.machine); len(changed) > 0 {
		return nil, p.failMidRun(ctx, infrav1.CauseConfiguration, infrav1.SpecChangedReason,
			"Host %s had fetched its boot script when this changed: %s. Check that the new values are those that you want",
			p.host.Name, strings.Join(changed, ", "))
	}
	return credentials, nil
}

// failMidRun fails the machine unless the API server shows that its run has moved on. An
// outcome that has landed must lose neither to a lagging cache nor to a later mishap.
func (p *pass) failMidRun(ctx context.Context, cause infrav1.FailureCause, reason, format string, args ...any) error {
	latest := &infrav1.PhysicalHost{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.host), latest); err != nil {
		return err
	}
	state := latest.Status.State
	if state != p.host.Status.State || latest.ConsumerName() != p.machine.Name ||
		state == infrav1.StateDeploying && pending(latest, infrav1.ProvisionedRequestAnnotation, infrav1.ProvisionFailedRequestAnnotation) {
		return halt(poll)
	}
	return p.failBy(cause, reason, format, args...)
}
