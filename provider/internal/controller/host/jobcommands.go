package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

const (
	// maxBoots bounds how often one job boots a server that keeps losing power.
	maxBoots = 3
	// jobPoll is a safety net, and the precision of a job's timeout.
	jobPoll = 10 * time.Second

	powerOffCommand = "power-off"
)

var errKeepsLosingPower = errors.New("the server keeps losing power")

// commandJob sends the BMC what the host's job calls for. It returns when to look again.
func (r *reconciler) commandJob(ctx context.Context, host *infrav1.PhysicalHost, credentials *token.Credentials) (time.Duration, error) {
	p := &jobPass{reconciler: r, host: host, current: run.Of(host), job: ownership.JobOf(host)}
	p.current.Credentials = credentials
	job, now := p.job, time.Now()
	if !job.Active() {
		return 0, nil
	}
	again := jobPoll
	if _, left := p.current.Next(r.Timeouts, now); left > 0 {
		again = min(jobPoll, max(left, time.Second))
	}
	// An OS that is owed a shutdown gets that first.
	if ownership.Owed(host) != nil || job.Server.Address == "" || misidentified(host) || p.needsConsent() {
		return again, nil
	}
	var err error
	switch {
	case job.Host != host.UID && !p.current.Issued():
	case job.End != nil:
		p.powerOff(ctx)
	case job.StartedAt == nil, p.current.LostPower(now):
		err = p.boot(ctx)
	}
	if err != nil {
		return 0, err
	}
	return again, p.save(ctx)
}

func (p *jobPass) boot(ctx context.Context) error {
	job, url, issued := *p.job, p.current.Credentials.Inspector(), p.current.Issued()
	if !issued {
		var mode wire.Mode
		if url, mode = p.inspector(p.job); url == "" || mode != job.Mode || job.AfterMaintenance && p.host.Spec.Maintenance {
			return nil
		}
		// Without its own MAC, the server would start its old OS.
		if meta.FindStatusCondition(p.host.Status.Conditions, infrav1.ServerIdentifiedCondition) != nil {
			return nil
		}
	}
	r, current := p.reconciler, p.confirm(func(latest *run.Run) bool { return !latest.Ended() && !latest.HasSignals() })
	done, err := p.do(ctx, "boot/"+job.Boot, current, func(ctx context.Context, server *redfish.Client) error {
		if job.Boots >= maxBoots {
			if off, err := server.IsOff(ctx); err != nil || !off {
				return err
			}
			// The inspector may have finished, and powered off, since the job was read.
			_, err := current(ctx)
			return cmp.Or(err, errKeepsLosingPower)
		}
		latest, err := current(ctx)
		if err != nil {
			return err
		}
		if err := r.runs.KeepInspector(ctx, latest.Host, url); err != nil {
			return err
		}
		return r.runs.Start(ctx, server, r.Timeouts, current)
	})
	switch {
	case errors.Is(err, errKeepsLosingPower):
		p.fail(infrav1.CleaningFailedReason, fmt.Sprintf("The server went off in each of %d tries. Check its power and its console", maxBoots))
	case done && err == nil:
		if err := p.runs.Load(ctx, p.current); err != nil || !p.current.Issued() {
			return err
		}
		p.booted()
	}
	return nil
}

func (p *jobPass) powerOff(ctx context.Context) {
	if p.job.StartedAt == nil && !p.current.Issued() {
		// The next pass finds out whether the server was started at all.
		return
	}
	done, err := p.do(ctx, powerOffCommand, p.confirm((*run.Run).Ended), func(ctx context.Context, server *redfish.Client) error {
		return server.PowerDown(ctx, time.Time{})
	})
	if errors.Is(err, redfish.ErrOverrideKept) {
		p.warn(infrav1.ReleaseIncompleteEvent, "The server is off, but "+err.Error())
	} else if !done || err != nil {
		return
	}
	// The BMC has just answered, so a probe is about to end its outage. Without its job, the host would turn Error until then.
	if c := meta.FindStatusCondition(p.host.Status.Conditions, infrav1.RedfishConnectionReadyCondition); c == nil || c.Reason != infrav1.BMCUnreachableReason {
		p.finish()
	}
}

// confirm returns a check, against the API server, that the job stands and calls for a command.
func (p *jobPass) confirm(wanted func(*run.Run) bool) func(context.Context) (*run.Run, error) {
	r, key, uid, id := p.reconciler, client.ObjectKeyFromObject(p.host), p.host.UID, p.job.ID
	return func(ctx context.Context) (*run.Run, error) {
		latest, err := r.stillManaged(ctx, key, uid)
		if err != nil {
			return nil, err
		}
		if job, current := ownership.JobOf(latest), run.Of(latest); job.Active() && job.ID == id && wanted(current) {
			return current, nil
		}
		return nil, errObsolete
	}
}

// do starts a command for the job, or collects its outcome. A fault of the BMC and a conflict
// show in the host's conditions. Any error leaves the command to be tried again.
func (p *jobPass) do(ctx context.Context, name string, confirm func(context.Context) (*run.Run, error), work func(context.Context, *redfish.Client) error) (done bool, err error) {
	r, key := p.reconciler, client.ObjectKeyFromObject(p.host)
	done, err = r.BMCs.Do(key, redfish.Command{
		ID: "job/" + p.job.ID + "/" + name,
		Guard: r.fleet.Guard(p.host, p.job.Server, func(ctx context.Context) (bool, error) {
			latest, err := confirm(ctx)
			if err != nil {
				return false, err
			}
			err = r.runs.Load(ctx, latest)
			return (&jobPass{host: latest.Host, current: latest, job: ownership.JobOf(latest.Host)}).started(), err
		}),
		Allowed: func(ctx context.Context) error {
			_, err := confirm(ctx)
			return err
		},
		Run:       work,
		ThenProbe: name == powerOffCommand,
		Finished:  func() { r.queue.Add(ctrl.Request{NamespacedName: key}) },
	})
	expected := errors.As(err, new(*redfish.Error)) || errors.As(err, new(*ownership.Conflict)) || apierrors.IsConflict(err) ||
		errors.Is(err, errObsolete) || errors.Is(err, errKeepsLosingPower) || errors.Is(err, redfish.ErrOverrideKept)
	switch {
	case errors.Is(err, errObsolete), apierrors.IsConflict(err):
		r.queue.AddAfter(ctrl.Request{NamespacedName: key}, raceRetry)
	case run.IsMediumError(err):
		p.warn(infrav1.BootMediumUnavailableReason, fmt.Sprintf("The host is not booted: %v", err))
	case errors.Is(err, token.ErrForeign):
		p.warn(infrav1.BootstrapCredentialsConflictReason, token.ForeignNote(p.host))
	case err != nil && !expected:
		ctrl.LoggerFrom(ctx).Error(err, "Kubernetes stopped a BMC command", "command", name)
		p.warn(infrav1.CommandStoppedEvent, fmt.Sprintf("Work on the BMC stopped, and will be tried again. Check quotas, RBAC and admission policies: %v", err))
	}
	return done, err
}
