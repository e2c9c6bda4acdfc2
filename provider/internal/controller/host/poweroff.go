package host

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

const (
	// powerOffRetry follows a power-off that something other than the BMC has stopped.
	powerOffRetry = 5 * time.Second
	// raceRetry follows a command that lost to another writer.
	raceRetry = 200 * time.Millisecond
)

var errObsolete = errors.New("the host no longer calls for this command")

// stillManaged reads a host from the API server, and returns errObsolete if its BMC is to be left alone.
func (r *reconciler) stillManaged(ctx context.Context, key client.ObjectKey, uid types.UID) (*infrav1.PhysicalHost, error) {
	latest := &infrav1.PhysicalHost{}
	if err := r.live.Get(ctx, key, latest); err != nil {
		return nil, err
	}
	if latest.UID != uid || annotations.HasPaused(latest) || !r.Shard.Serves(latest) || !latest.DeletionTimestamp.IsZero() {
		return nil, errObsolete
	}
	return latest, nil
}

// sendOwedPowerOff sends the power-off that the host's release could not. It returns when
// to try again, if no watch or probe will say.
func (r *reconciler) sendOwedPowerOff(ctx context.Context, host *infrav1.PhysicalHost) (time.Duration, error) {
	debt := ownership.Owed(host)
	// A probe wakes the host when its BMC answers again, or is the right one again.
	if debt == nil || misidentified(host) {
		return 0, nil
	}
	key, uid := client.ObjectKeyFromObject(host), host.UID
	done, err := r.BMCs.Do(key, redfish.Command{
		ID:    "owed-power-off/" + string(uid),
		Guard: r.fleet.Guard(host, debt.Identity, func(context.Context) (bool, error) { return true, nil }),
		Allowed: func(ctx context.Context) error {
			latest, err := r.stillManaged(ctx, key, uid)
			if err == nil && ownership.Owed(latest) == nil {
				return errObsolete
			}
			return err
		},
		Run: func(ctx context.Context, server *redfish.Client) error {
			forceAt := time.Now()
			if debt.Owes != ownership.OwesForceOff {
				forceAt = forceAt.Add(redfish.GracePeriod)
			}
			return server.PowerDown(ctx, forceAt)
		},
		Finished: func() { r.queue.Add(ctrl.Request{NamespacedName: key}) },
	})
	_, bmcFault := errors.AsType[*redfish.Error](err)
	switch {
	case !done || bmcFault:
		return 0, nil
	case err != nil && !errors.Is(err, redfish.ErrOverrideKept):
		ctrl.LoggerFrom(ctx).Info("The owed power-off was stopped", "cause", err.Error())
		return powerOffRetry, nil
	}
	if err := r.Hosts.Edit(ctx, host, func() { ownership.RecordRelease(host, debt.Identity, "") }); err != nil {
		return 0, err
	}
	r.events.Eventf(host, nil, corev1.EventTypeNormal, infrav1.OwedPowerOffPaidEvent, "PowerOff", "The server is off, as its release wanted")
	return 0, nil
}
