package machine

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// deleteWindow is the longest that the API server works on one request.
const deleteWindow = time.Minute

// freshClaim is one that this process has made, for a machine that it has since seen
// neither paused nor being deleted.
//
// The API server looks for finalizers when a deletion begins, and not again when it
// removes the object. So a machine can vanish although its finalizer was accepted in
// between, and with it the only one who would release its host.
//
// Only such a claim may be taken back. Any other whose machine is missing may be part
// of a move or a restore, and have a live node behind it.
type freshClaim struct {
	host    string
	machine types.UID
	// made is zero once the machine has vanished in time.
	made time.Time
}

// freeHostOfVanished takes back the fresh claim of a machine that no longer exists.
// A server that was started by then is owed a power-off.
func (r *reconciler) freeHostOfVanished(ctx context.Context, machine client.ObjectKey) error {
	noted, ok := r.fresh.LoadAndDelete(machine)
	claim, _ := noted.(freshClaim)
	if !ok || !claim.made.IsZero() && time.Since(claim.made) > deleteWindow {
		return nil
	}
	err := patcher.Retry(func() error {
		host := &infrav1.PhysicalHost{}
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: claim.host}, host); err != nil {
			return client.IgnoreNotFound(err)
		}
		if ref := host.Spec.ConsumerRef; ref == nil || ref.UID != claim.machine || lifecycle.Written(&host.Status) {
			return nil
		}
		started, err := r.hasStarted(ctx, run.ForMachine(host, &infrav1.Beskar7Machine{ObjectMeta: metav1.ObjectMeta{Name: machine.Name, UID: claim.machine}}))
		if err != nil {
			return err
		}
		ctrl.LoggerFrom(ctx).Info("Releasing the host of a machine that was deleted as it claimed it", "host", host.Name)
		r.BMCs.Abandon(client.ObjectKeyFromObject(host))
		return r.Hosts.Edit(ctx, host, func() {
			if started {
				ownership.RecordRelease(host, ownership.PinOf(host, nil).Identity, ownership.OwesForceOff)
			}
			host.Spec.ConsumerRef = nil
		})
	})
	if err != nil {
		claim.made = time.Time{}
		r.fresh.Store(machine, claim)
	}
	return err
}
