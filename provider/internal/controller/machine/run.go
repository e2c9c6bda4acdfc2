package machine

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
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
		return p.failWithHost(ctx)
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

func (p *pass) failWithHost(ctx context.Context) error {
	status := p.host.Status
	if status.ErrorMessage != infrav1.InspectionTimedOutMessage {
		return p.failBy(status.FailureCause, infrav1.DeploymentFailedReason, "Host %s: %s. %s", p.host.Name, status.ErrorMessage, remedy(status.FailureCause))
	}
	credentials, err := p.tokens.Get(ctx, p.host)
	if err != nil && !token.IsAbsent(err) {
		return err
	}
	return p.failInspectionTimeout(credentials)
}

// failInspectionTimeout says how far the server got, by what the callback server has recorded.
func (p *pass) failInspectionTimeout(credentials *token.Credentials) error {
	var progress string
	switch {
	case !credentials.Current():
		progress = "Check its console"
	case credentials.EarlyCall() != "":
		progress = fmt.Sprintf("Its inspector called back, but %s. Check its console, and which inspector spec.inspectionImageURL holds", credentials.EarlyCall())
	case credentials.Fetched():
		progress = "It fetched its boot script, and was not heard from again. " +
			"Check its console, spec.inspectionImageURL, and that the inspector gets an address and can reach the manager"
	default:
		progress = "It never asked for its boot script, unless the manager's log shows that it was refused. " +
			"Check its console, DHCP, its boot MAC, and that it can reach the manager"
	}
	return p.failBy(infrav1.CauseHost, infrav1.InspectionTimedOutReason,
		"Host %s sent no inspection report within %s. %s", p.host.Name, p.Timeouts.Inspection, progress)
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
		credentials, err := p.runCredentials(ctx)
		if err != nil {
			return err
		}
		// The request is locked, so a report that has just come in wins.
		if err := p.request(ctx, credentials, infrav1.RequestTimeout); err != nil {
			return err
		}
		return p.failInspectionTimeout(credentials)
	}
	if err := p.checkRun(ctx); err != nil {
		return err
	}
	if elapsed > restartAfter && host.Status.ObservedPowerState == "Off" {
		if err := p.restart(ctx); err != nil {
			return err
		}
	}
	return halt(min(poll, p.Timeouts.Inspection-elapsed))
}

// validate lets the deployment begin if the report is from the right server, that
// server is big enough and it will write the right disk. Until then it gets no data.
func (p *pass) validate(ctx context.Context) error {
	host, report := p.host, p.host.Status.InspectionReport.Report
	credentials, err := p.runCredentials(ctx)
	if err != nil {
		return err
	}
	if err := p.checkReporter(ctx, report); err != nil {
		return err
	}
	if missing := shortfalls(report, p.machine.Spec.HardwareRequirements); len(missing) > 0 {
		return p.fail(infrav1.HardwareRequirementsNotMetReason,
			"Host %s has %s. Lower spec.hardwareRequirements or select other hosts", host.Name, strings.Join(missing, "; "))
	}
	if err := p.checkDisk(report); err != nil {
		return err
	}

	// Data must never be served to a machine whose status does not show its run. As a
	// rule it does by now, and if not, this pass would end with the same write.
	if err := p.save(ctx); err != nil {
		return err
	}
	if err := p.request(ctx, credentials, infrav1.RequestInspectComplete); err != nil {
		return err
	}
	return halt(poll)
}

// request asks the host controller for a change.
func (p *pass) request(ctx context.Context, credentials *token.Credentials, value string) error {
	return p.Hosts.Edit(ctx, p.host, func() { credentials.Sign(p.host, infrav1.InspectionRequestAnnotation, value, nil) })
}

func (p *pass) followDeployment(ctx context.Context) error {
	host := p.host
	p.status.Phase = infrav1.PhaseProvisioning
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Waiting for host %s to write the image. Its console shows the progress", host.Name)
	if err := p.checkRun(ctx); err != nil {
		return err
	}
	if left := p.Timeouts.Deployment - since(host.Status.DeployingTimestamp); left > 0 {
		return halt(min(poll, left))
	}
	return p.failMidRun(ctx, infrav1.CauseHost, infrav1.DeploymentTimedOutReason,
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
