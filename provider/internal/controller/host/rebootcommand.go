package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

const (
	// rebootPoll is for a reboot that waits for another command or a failing BMC.
	rebootPoll = time.Second
	// rebootRetry is for one that is held up, or was stopped before it was sent.
	rebootRetry = 5 * time.Second
	// outcomeTimeout bounds the write of an outcome, which goes on after its command was interrupted.
	outcomeTimeout = 5 * time.Second
)

// restart is one attempt at a pending request, on the host's worker.
//
// A restart cannot be repeated safely, and leaves no sure trace on the BMC. So the request is
// spent, under the host's optimistic lock, as the last thing before the restart is sent. A crash
// before that loses nothing. One between the two loses the restart, and the condition says so,
// unless the server was off.
type restart struct {
	*reconciler
	key     client.ObjectKey
	uid     types.UID
	request string
	mode    infrav1.RebootMode
	// prepared means that the next write to the BMC is the restart. spent means that this attempt has spent the request.
	prepared, spent bool
	// off means that the server was off as the attempt began.
	off bool
}

// commandReboot sends a pending request to the BMC. It returns when to look again.
func (r *reconciler) commandReboot(ctx context.Context, host *infrav1.PhysicalHost) (time.Duration, error) {
	if rebooted(&host.Status).Reason != infrav1.RebootPendingReason {
		return 0, nil
	}
	if obstacle, err := rebootObstacle(ctx, r.cache, host); obstacle != nil || err != nil {
		return rebootRetry, err
	}
	holder, err := ownership.Holder(ctx, r.cache, host)
	if err != nil {
		return 0, err
	}
	a := &restart{reconciler: r, key: client.ObjectKeyFromObject(host), uid: host.UID, request: host.RebootRequest(), mode: host.RebootMode()}
	done, err := r.BMCs.Do(a.key, redfish.Command{
		ID:     fmt.Sprintf("reboot/%s/%s/%s", a.uid, a.mode, a.request),
		Yields: true,
		// What the server runs is the node of the machine that the request is for.
		Guard:    r.fleet.Guard(host, ownership.PinOf(host, holder).Identity, func(context.Context) (bool, error) { return true, nil }),
		Allowed:  a.allowed,
		Run:      a.run,
		Finished: func() { r.queue.Add(ctrl.Request{NamespacedName: a.key}) },
	})
	// A fault of the BMC shows in the host's conditions, and a probe wakes the host when it is over.
	if !done || err == nil || errors.Is(err, errObsolete) || errors.As(err, new(*redfish.Error)) {
		return rebootPoll, nil
	}
	ctrl.LoggerFrom(ctx).Info("The reboot was stopped", "cause", err.Error())
	return rebootRetry, nil
}

// confirm asks the API server whether the request stands, and is still this attempt's to send.
func (a *restart) confirm(ctx context.Context) (*infrav1.PhysicalHost, error) {
	latest, err := a.stillManaged(ctx, a.key, a.uid)
	if err != nil {
		return nil, err
	}
	if !a.owns(latest) || latest.RebootMode() != a.mode {
		return nil, errObsolete
	}
	obstacle, err := rebootObstacle(ctx, a.live, latest)
	if obstacle != nil {
		return nil, errObsolete
	}
	return latest, err
}

func (a *restart) owns(host *infrav1.PhysicalHost) bool {
	return host.UID == a.uid && host.Status.Reboot.ObservedRequest == a.request && (a.spent || rebooted(&host.Status).Reason == infrav1.RebootPendingReason)
}

func (a *restart) allowed(ctx context.Context) error {
	return patcher.Retry(func() error {
		latest, err := a.confirm(ctx)
		if err != nil || !a.prepared || a.spent {
			return err
		}
		err = a.Hosts.EditStatus(ctx, latest, func() {
			latest.Status.Reboot.Mode, latest.Status.Reboot.SentAt = a.mode, new(metav1.Now().Rfc3339Copy())
			latest.Status.Reboot.WasOff = a.off
			verdict{infrav1.RebootInProgressReason, "The restart is being sent to the BMC"}.store(&latest.Status, latest.Generation)
		})
		a.spent = err == nil
		return err
	})
}

func (a *restart) run(ctx context.Context, server *redfish.Client) error {
	a.restarting.Store(a.key, true)
	defer a.restarting.Delete(a.key)
	// The pool runs a command again if the host's credentials change meanwhile.
	a.prepared, a.spent = false, false
	host, err := a.confirm(ctx)
	if err != nil {
		return err
	}
	// An earlier attempt was interrupted. A power-on does nothing to a server that it has started.
	if host.Status.Reboot.WasOff {
		if err := server.PowerOn(ctx); err != nil {
			return err
		}
		return a.record(ctx, verdict{infrav1.HostRebootedReason, "The server has been switched on"})
	}
	if a.off, err = server.IsOff(ctx); err != nil {
		return err
	}
	err = server.Restart(ctx, a.mode, func() error {
		if ownership.MediumOf(host) != nil {
			if _, err := server.EjectMedia(ctx, run.Ejection(host)); err != nil {
				return err
			}
		}
		err := server.SetDiskBoot(ctx, host.Spec.BootMode)
		a.prepared = err == nil
		return err
	})

	var outcome verdict
	switch {
	case err == nil:
		outcome = verdict{infrav1.HostRebootedReason, "The BMC has accepted the restart"}
	case errors.Is(err, redfish.ErrNoRestart):
		outcome = verdict{infrav1.RebootUnsupportedReason, fmt.Sprintf("The server is not restarted in mode %s, since %v. Use the other mode, or restart its OS from within", a.mode, err)}
	case errors.Is(err, redfish.ErrRestartUnconfirmed):
		outcome = verdict{infrav1.RebootUnconfirmedReason, fmt.Sprintf("Despite an error, %v. %s", err, notSentAgain)}
	case a.spent, errors.Is(err, redfish.ErrModeNotKept):
		outcome = verdict{infrav1.RebootFailedReason, fmt.Sprintf("The server was not restarted: %v. To try again, give spec.reboot.request a new value", err)}
	default:
		return err
	}
	return errors.Join(err, a.record(ctx, outcome))
}

func (a *restart) record(ctx context.Context, outcome verdict) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), outcomeTimeout)
	defer cancel()
	return patcher.Retry(func() error {
		latest := &infrav1.PhysicalHost{}
		if err := a.live.Get(ctx, a.key, latest); err != nil || !a.owns(latest) {
			return err
		}
		before := latest.Status.DeepCopy()
		if err := a.Hosts.EditStatus(ctx, latest, func() { outcome.store(&latest.Status, latest.Generation) }); err != nil {
			return err
		}
		a.announceReboot(before, latest)
		return nil
	})
}
