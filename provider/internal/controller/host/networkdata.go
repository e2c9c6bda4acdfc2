package host

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// checkedData is a host's condition NetworkDataReady, and the versions that it holds for.
type checkedData struct {
	versions  string
	condition metav1.Condition
}

// checkNetworkData sets NetworkDataReady in a host's next status. It reads the Secret only if
// that or the host's spec has changed. If it cannot, the condition stays as it is.
func (r *reconciler) checkNetworkData(ctx context.Context, host *infrav1.PhysicalHost, status *infrav1.PhysicalHostStatus) error {
	key, name := client.ObjectKeyFromObject(host), host.Spec.NetworkDataSecretRef
	if name == "" {
		meta.RemoveStatusCondition(&status.Conditions, infrav1.NetworkDataReadyCondition)
		return nil
	}
	version, err := r.secretVersion(ctx, host.Namespace, name)
	if err != nil {
		return err
	}
	stored, _ := r.networkData.Load(key)
	checked, _ := stored.(checkedData)
	if versions := fmt.Sprintf("%s/%d/%s", host.UID, host.Generation, version); checked.versions != versions {
		checked = checkedData{versions, metav1.Condition{
			Type: infrav1.NetworkDataReadyCondition, Status: metav1.ConditionTrue, Reason: infrav1.NetworkDataAvailableReason, ObservedGeneration: host.Generation,
		}}
		_, err := network.ReadSecret(ctx, r.live, host)
		if refusal, ok := errors.AsType[*network.Refusal](err); ok {
			checked.condition.Status, checked.condition.Reason, checked.condition.Message = metav1.ConditionFalse, refusal.Reason, refusal.Message
		} else if err != nil {
			return err
		}
		r.networkData.Store(key, checked)
	}
	meta.SetStatusCondition(&status.Conditions, checked.condition)
	return nil
}
