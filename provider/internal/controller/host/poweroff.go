package host

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// powerOffRetry follows a power-off that something other than the BMC has stopped.
const powerOffRetry = 5 * time.Second

var errNotOwed = errors.New("the power-off is no longer owed")

// sendOwedPowerOff sends the power-off that the host's release could not. It returns when
// to try again, if no watch or probe will say.
func (r *reconciler) sendOwedPowerOff(ctx context.Context, host *infrav1.PhysicalHost) (time.Duration, error) {
	debt := ownership.Owed(host)
	// A probe wakes the host when its BMC answers again, or is the right one again.
	identified := meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition)
	if debt == nil || identified != nil && identified.Reason != infrav1.DuplicateBootMACReason {
		return 0, nil
	}
	key, uid := client.ObjectKeyFromObject(host), host.UID
	done, err := r.BMCs.Do(key, redfish.Command{
		ID:    "owed-power-off/" + string(uid),
		Guard: r.fleet.Guard(host, debt.Identity, func(context.Context) (bool, error) { return true, nil }),
		Allowed: func(ctx context.Context) error {
			latest := &infrav1.PhysicalHost{}
			if err := r.live.Get(ctx, key, latest); err != nil {
				return err
			}
			if latest.UID != uid || ownership.Owed(latest) == nil || annotations.HasPaused(latest) || !r.Shard.Serves(latest) || !latest.DeletionTimestamp.IsZero() {
				return errNotOwed
			}
			return nil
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
