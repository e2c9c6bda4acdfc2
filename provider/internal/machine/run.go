package machine

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/token"
)

// restartAfter is how long a host may be Inspecting before being off means that
// it missed its power-on.
const restartAfter = 2 * time.Minute

// followHost does what the host's state calls for.
func (p *pass) followHost(ctx context.Context) error {
	host := p.host
	switch state := host.Status.State; {
	case state == infrav1.StateReady:
		return p.finish(ctx)
	case state == infrav1.StateError && !lifecycle.InBMCError(&host.Status):
		return p.failWithHost()
	case p.untended(host) != "":
		// No timeout could be trusted.
		p.notReady(infrav1.PhysicalHostNotReadyReason, "%s to go on", p.untended(host))
		return halt(poll)
	case state == infrav1.StateError:
		return p.waitForBMC(host.Status.ErrorMessage)
	case state == infrav1.StateInspecting:
		return p.followInspection(ctx)
	case state == infrav1.StateDeploying:
		return p.followDeployment(ctx)
	}

	p.status.Phase = infrav1.PhasePending
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Waiting for host %s to be powered on. If this lasts, check the events of both", host.Name)
	if host.Status.State == infrav1.StateInUse {
		return p.boot(ctx)
	}
	return halt(poll)
}

func (p *pass) waitForBMC(problem string) error {
	p.notReady(infrav1.WaitingForBMCReason, "Waiting for the BMC of host %s. %s", p.host.Name, problem)
	return halt(poll)
}

func (p *pass) failWithHost() error {
	if message := p.host.Status.ErrorMessage; message != infrav1.InspectionTimedOutMessage {
		return p.fail(infrav1.DeploymentFailedReason, "Host %s: %s. Check the image, its digest and the disk", p.host.Name, message)
	}
	return p.failInspectionTimeout()
}

func (p *pass) failInspectionTimeout() error {
	return p.fail(infrav1.InspectionTimedOutReason,
		"Host %s sent no inspection report within %s. Check its console, DHCP, and that it can reach the manager",
		p.host.Name, p.Timeouts.Inspection)
}

func (p *pass) followInspection(ctx context.Context) error {
	host := p.host
	p.status.Phase = infrav1.PhaseInspecting
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Waiting for host %s to be inspected. Its console shows the progress", host.Name)

	elapsed := since(host.Status.InspectionTimestamp)
	switch {
	case pending(host, infrav1.InspectionRequestAnnotation, infrav1.InspectionResultRefAnnotation):
		return halt(poll)
	case host.Status.InspectionPhase == infrav1.InspectionPhaseComplete && host.Status.InspectionReport != nil:
		return p.validate(ctx)
	case host.Status.InspectionPhase == infrav1.InspectionPhaseFailed:
		return p.fail(infrav1.InspectionFailedReason, "The inspection of host %s failed. Check its console", host.Name)
	case elapsed >= p.Timeouts.Inspection:
		// The request is locked, so a report that has just come in wins.
		if _, err := p.request(ctx, infrav1.RequestTimeout); err != nil {
			return err
		}
		return p.failInspectionTimeout()
	case elapsed > restartAfter && host.Status.ObservedPowerState == "Off":
		if err := p.restart(ctx); err != nil {
			return err
		}
	}
	return halt(min(poll, p.Timeouts.Inspection-elapsed))
}

// validate lets the deployment begin if the report is from the right server and
// that server is big enough. Until then its disk is safe, and it gets no data.
func (p *pass) validate(ctx context.Context) error {
	host, report := p.host, p.host.Status.InspectionReport.Report
	if err := p.checkReporter(ctx, report); err != nil {
		return err
	}
	if missing := shortfalls(report, p.machine.Spec.HardwareRequirements); len(missing) > 0 {
		return p.fail(infrav1.HardwareRequirementsNotMetReason,
			"Host %s has %s. Lower spec.hardwareRequirements or select other hosts", host.Name, strings.Join(missing, "; "))
	}

	signed, err := p.request(ctx, infrav1.RequestInspectComplete)
	if err != nil {
		return err
	}
	if !signed {
		return p.fail(infrav1.InspectionFailedReason,
			"Secret %s was removed or replaced during the run, which locks the inspector out. Find out what did that",
			host.Name+token.SecretSuffix)
	}
	return halt(poll)
}

// request asks the host controller for a change. It cannot without credentials.
func (p *pass) request(ctx context.Context, value string) (signed bool, err error) {
	credentials, err := p.tokens.Get(ctx, p.host)
	if err != nil && !token.IsAbsent(err) {
		return false, err
	}
	if !credentials.Current() {
		return false, nil
	}
	return true, p.Hosts.Edit(ctx, p.host, func() { credentials.Sign(p.host, infrav1.InspectionRequestAnnotation, value, nil) })
}

func (p *pass) followDeployment(ctx context.Context) error {
	host := p.host
	p.status.Phase = infrav1.PhaseProvisioning
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Waiting for host %s to write the image. Its console shows the progress", host.Name)
	if left := p.Timeouts.Deployment - since(host.Status.DeployingTimestamp); left > 0 {
		return halt(min(poll, left))
	}

	// An outcome that came in time must not lose to a lagging cache.
	latest := &infrav1.PhysicalHost{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(host), latest); err != nil {
		return err
	}
	if latest.Status.State != infrav1.StateDeploying ||
		pending(latest, infrav1.ProvisionedRequestAnnotation, infrav1.ProvisionFailedRequestAnnotation) {
		return halt(poll)
	}
	return p.fail(infrav1.DeploymentTimedOutReason,
		"Host %s did not finish writing the image within %s. Check its console and the image server, or raise --deployment-timeout",
		host.Name, p.Timeouts.Deployment)
}

// pending reports whether the host controller has yet to deal with one of the
// signals. It removes forged ones too, and either way that wakes the machine.
func pending(host *infrav1.PhysicalHost, keys ...string) bool {
	for _, key := range keys {
		if metav1.HasAnnotation(host.ObjectMeta, key) {
			return true
		}
	}
	return false
}

// since is zero for a clock that has not been started.
func since(start *metav1.Time) time.Duration {
	if start == nil {
		return 0
	}
	return time.Since(start.Time)
}
