package machine

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// run returns the machine's run on its host, without the credentials.
func (p *pass) run() *run.Run { return run.ForMachine(p.host, p.machine) }

// followRun does what the run calls for.
func (p *pass) followRun(ctx context.Context) error {
	current := p.run()
	switch {
	case lifecycle.Provisioned(&p.host.Status):
		return p.finish(ctx)
	case current.Ended():
		if err := p.runs.Load(ctx, current); err != nil {
			return err
		}
		return p.failWith(current.Failure(p.Timeouts))
	case p.whyUnmanaged(p.host) != "":
		// No timeout could be trusted.
		p.notReady(infrav1.PhysicalHostNotReadyReason, "%s to go on", p.whyUnmanaged(p.host))
		return requeue(poll)
	case current.WaitsForBMC():
		return p.waitForBMC(p.host.Status.ErrorMessage)
	}

	p.showProgress(current.Phase())
	action, left := current.Next(p.Timeouts, time.Now())
	switch action {
	case run.Wait:
		return requeue(poll)
	case run.Start:
		return p.boot(ctx)
	case run.Validate:
		return p.validate(ctx, current)
	case run.TimeOut:
		return p.timeOut(ctx, current)
	}
	// This reads the token Secret only if that or a setting has changed.
	err := p.checkSecret(ctx, &p.checkedTokens, p.host.Name+token.SecretSuffix, fmt.Sprint(current.Settings()), func() error { return p.checkRun(ctx, current) })
	if err == nil && action == run.Restart {
		err = p.restart(ctx)
	}
	return cmp.Or(err, error(requeue(min(poll, left))))
}

func (p *pass) showProgress(phase run.Phase) {
	var awaited string
	switch phase {
	case run.Booting, run.Validating:
		p.status.Phase, awaited = infrav1.PhaseInspecting, "be inspected. Its console shows the progress"
	case run.Writing:
		p.status.Phase, awaited = infrav1.PhaseProvisioning, "write the image. Its console shows the progress"
	default:
		p.status.Phase, awaited = infrav1.PhasePending, "be powered on. If this lasts, check the events of both"
	}
	p.notReady(infrav1.PhysicalHostNotReadyReason, "Waiting for host %s to %s", p.host.Name, awaited)
}

func (p *pass) waitForBMC(problem string) error {
	p.notReady(infrav1.WaitingForBMCReason, "Waiting for the BMC of host %s. %s", p.host.Name, problem)
	return requeue(poll)
}

// checkRun loads the run's credentials, and fails the machine if the run can no longer end well.
func (p *pass) checkRun(ctx context.Context, current *run.Run) error {
	if err := p.runs.Load(ctx, current); err != nil {
		return err
	}
	if failure := current.Check(); failure != nil {
		return p.failUnlessMovedOn(ctx, *failure)
	}
	return nil
}

func (p *pass) timeOut(ctx context.Context, current *run.Run) error {
	if err := p.checkRun(ctx, current); err != nil {
		return err
	}
	// The credentials have the progress of an erase, which the host's status may lack.
	if action, left := current.Next(p.Timeouts, time.Now()); action != run.TimeOut {
		return requeue(min(poll, left))
	}
	failure := current.Failure(p.Timeouts)
	if current.Phase() == run.Writing {
		return p.failUnlessMovedOn(ctx, failure)
	}
	// The request is locked, so a report that has just come in wins.
	if err := p.request(ctx, current, infrav1.RequestTimeout); err != nil {
		return err
	}
	return p.failWith(failure)
}

// validate lets the deployment begin if the report is from the right server, that
// server is big enough and it will write the right disk. Until then it gets no data.
func (p *pass) validate(ctx context.Context, current *run.Run) error {
	report := p.host.Status.InspectionReport.Report
	if err := p.checkRun(ctx, current); err != nil {
		return err
	}
	if err := p.checkReporter(ctx, report); err != nil {
		return err
	}
	if missing := placement.Shortfalls(report, p.machine.Spec.HardwareRequirements); len(missing) > 0 {
		return p.fail(infrav1.HardwareRequirementsNotMetReason,
			"Host %s has %s. Lower spec.hardwareRequirements or select other hosts", p.host.Name, strings.Join(missing, "; "))
	}
	if err := p.checkDisk(report); err != nil {
		return err
	}
	if err := p.checkInspector(ctx, report); err != nil {
		return err
	}
	if err := p.checkNetwork(ctx); err != nil {
		return err
	}
	if current.AwaitsEject() {
		p.notReady(infrav1.WaitingForBMCReason, "Waiting for the BMC of host %s to eject the medium, which the server would boot again in place of its OS. "+
			"If this lasts, check the host's conditions", p.host.Name)
		return requeue(poll)
	}
	if err := p.keepBootMode(ctx); err != nil {
		return err
	}

	// Data must never be served to a machine whose status does not show its run. Usually
	// it does by now, and if not, this pass would end with the same write.
	if err := p.save(ctx); err != nil {
		return err
	}
	return cmp.Or(p.Hosts.Edit(ctx, p.host, func() {
		p.recordInstall(report)
		current.Request(infrav1.RequestInspectComplete)
	}), error(requeue(poll)))
}

// checkDisk fails the machine unless the inspector is about to write a disk that it may.
func (p *pass) checkDisk(report wire.Report) error {
	request := osdisk.For(p.host, p.machine.Spec.TargetDisk)
	err := request.Check(report)
	data := err == nil && placement.ReservationOf(p.host) != nil && request.TakesDataDisk(report)
	if data {
		err = fmt.Errorf("%s holds data, which nodeReuse keeps: the last OS was on %s. Correct targetDisk or the host's rootDeviceHints, or remove the host's annotation %s",
			request.Written(report).Name, osdisk.Describe(*request.Last), infrav1.NodeReuseAnnotation)
	}
	if err == nil {
		return nil
	}
	p.status.FailureCause = infrav1.CauseHost
	if data || request.Misnames(report) {
		// A wrong name in a template would be wrong on every host.
		p.status.FailureCause = infrav1.CauseConfiguration
	}
	failure := p.fail(infrav1.DeploymentFailedReason, "Nothing was written on host %s: %v", p.host.Name, err)
	if list := osdisk.List(report); list != "" {
		p.notReady(infrav1.DeploymentFailedReason, "%s. Its disks are:\n%s", p.readiness().Message, list)
	}
	return failure
}

// passOnFailure lets the host of a machine that failed over its disk show the inspector's
// own failure, which the host controller holds until the report has been validated. The
// machine is stored as failed by now, so no data are served on the way.
func (p *pass) passOnFailure(ctx context.Context, current *run.Run) error {
	if p.readiness().Reason != infrav1.DeploymentFailedReason || !current.FailureHeld() {
		return nil
	}
	return p.request(ctx, current, infrav1.RequestInspectComplete)
}

func (p *pass) request(ctx context.Context, current *run.Run, request string) error {
	return p.Hosts.Edit(ctx, p.host, func() { current.Request(request) })
}

func (p *pass) failWith(failure run.Failure) error {
	p.status.FailureCause = failure.Cause
	return p.fail(failure.Reason, "%s", failure.Message)
}

// failUnlessMovedOn asks the API server first. An outcome that has arrived must lose
// neither to a lagging cache nor to something that went wrong later.
func (p *pass) failUnlessMovedOn(ctx context.Context, failure run.Failure) error {
	latest := &infrav1.PhysicalHost{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.host), latest); err != nil {
		return err
	}
	if p.run().MovedOn(latest) {
		return requeue(poll)
	}
	return p.failWith(failure)
}
