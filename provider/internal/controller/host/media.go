package host

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

const (
	// ejectPoll is for an eject that waits for another command or a failing BMC, or was displaced by one.
	ejectPoll = time.Second
	// ejectRetry is for what no watch shows: a machine that fails or is unpaused, and a guard that relents.
	ejectRetry = 30 * time.Second
)

// withoutWaived returns what was seen of a BMC, without a problem that does not count for the host.
func withoutWaived(host *infrav1.PhysicalHost, seen *redfish.Observation) *redfish.Observation {
	if seen == nil || !run.Waives(host, seen.System.BootProblem) {
		return seen
	}
	waived := *seen
	waived.System.BootProblem = redfish.BootProblem{}
	return &waived
}

// ejectMedium takes out the medium of a run that has ended, however it ended, and returns when
// to look again. The host's record of the medium is the debt. Once that is paid, nothing
// more is sent, so a provisioned server is left alone, also after a restart or a move.
func (r *reconciler) ejectMedium(ctx context.Context, found *run.Run) (time.Duration, error) {
	host := found.Host
	medium := ownership.MediumOf(host)
	if medium == nil || misidentified(host) {
		return 0, nil
	}
	current := run.Of(host)
	current.Credentials = found.Credentials
	if due, err := ejectDue(ctx, r.cache, current); !due || err != nil {
		return ejectRetry, err
	}
	key, uid := client.ObjectKeyFromObject(host), host.UID
	confirm := func(ctx context.Context) (*infrav1.PhysicalHost, error) {
		latest, err := r.stillManaged(ctx, key, uid)
		if err != nil {
			return nil, err
		}
		current := run.Of(latest)
		if err := r.runs.Load(ctx, current); err != nil {
			return nil, err
		}
		if due, err := ejectDue(ctx, r.live, current); err != nil {
			return nil, err
		} else if !due {
			return nil, errObsolete
		}
		return latest, nil
	}
	which := run.Ejection(host)
	done, err := r.BMCs.Do(key, redfish.Command{
		ID:     "eject/" + string(uid),
		Yields: true,
		// The medium is ours whatever the server runs, and an eject does not disturb that.
		Guard: r.fleet.Guard(host, medium.Identity, func(context.Context) (bool, error) { return true, nil }),
		Allowed: func(ctx context.Context) error {
			_, err := confirm(ctx)
			return err
		},
		// The record is removed on the host's worker, so it cannot be that of a later insert.
		Run: func(ctx context.Context, server *redfish.Client) error {
			if _, err := server.EjectMedia(ctx, which); err != nil {
				return err
			}
			return patcher.Retry(func() error {
				latest, err := confirm(ctx)
				if err != nil {
					return err
				}
				if err := r.Hosts.Edit(ctx, latest, func() { ownership.ForgetMedium(latest) }); err != nil {
					return err
				}
				r.events.Eventf(latest, nil, corev1.EventTypeNormal, infrav1.MediumEjectedEvent, "Eject", "The BMC no longer holds the host's medium")
				return nil
			})
		},
		Finished: func() { r.queue.Add(ctrl.Request{NamespacedName: key}) },
	})
	if !done || err == nil || errors.Is(err, errObsolete) {
		return ejectPoll, nil
	}
	// A fault of the BMC shows in the host's conditions, and a probe wakes the host when it is over.
	if !errors.As(err, new(*redfish.Error)) {
		ctrl.LoggerFrom(ctx).Info("The eject was stopped", "cause", err.Error())
	}
	return ejectRetry, nil
}

// ejectDue reports whether the host's medium is no longer needed, and no pause protects its server.
func ejectDue(ctx context.Context, reader client.Reader, current *run.Run) (due bool, err error) {
	if ownership.MediumOf(current.Host) == nil {
		return false, nil
	}
	if current.Machine, err = ownership.Holder(ctx, reader, current.Host); err != nil {
		return false, err
	}
	m := current.Machine
	paused := m != nil && (annotations.HasPaused(m) || meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.PausedCondition))
	return !paused && !current.NeedsMedium(), nil
}
