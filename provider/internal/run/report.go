package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// A report is too large for an annotation. It reaches the host controller in a ConfigMap,
// whose content the binding of reportSignal covers. The two cannot be written at once, so
// a report that is replaced stays under replacedKey, and counts while the signal is its own.
const replacedKey = "replaced.json"

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete

// reportName returns the name of a host's ConfigMap, which is the annotation's value.
func reportName(host *infrav1.PhysicalHost) string { return host.Name + infrav1.InspectionResultSuffix }

// SendReport signals the inspector's report.
func (s Store) SendReport(ctx context.Context, r *Run, report wire.Report, now time.Time) error {
	pending, _, err := s.PendingReport(ctx, r)
	if err != nil {
		return err
	}
	if earlier, _, err := wire.ParseReport(pending); err == nil && reflect.DeepEqual(earlier, report) {
		// An inspector that missed its answer has asked again.
		return s.hostUnchanged(ctx, r)
	}
	content, err := json.Marshal(infrav1.InspectionReport{Timestamp: metav1.NewTime(now), Report: report})
	if err != nil {
		return err
	}
	if err := s.StoreReport(ctx, r, content); err != nil {
		return err
	}
	return s.patch(ctx, r, func() {
		// An outcome that came before the first report cannot be true, and a host
		// controller that found both could not tell their order.
		if pending == nil && !lifecycle.Reported(&r.Host.Status) {
			r.removeSignals(succeededSignal, failedSignal, causeSignal)
		}
		r.Credentials.Sign(r.Host, reportSignal, reportName(r.Host), content)
	})
}

// DeleteReport deletes the ConfigMap of a report that is now in the host's status.
func (s Store) DeleteReport(ctx context.Context, got *Received) error {
	if got == nil || got.configMap == nil {
		return nil
	}
	// On a conflict the ConfigMap already holds a newer report.
	err := s.Client.Delete(ctx, got.configMap, client.Preconditions{UID: &got.configMap.UID, ResourceVersion: &got.configMap.ResourceVersion})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the report's ConfigMap: %w", err)
	}
	return nil
}

// PendingReport returns the report that the host's annotation is signed for, or nil if
// there is none or it is forged.
//
// configMap is the ConfigMap to delete once the report is in the host's status.
// It is nil if the ConfigMap holds a newer report, whose annotation may yet come.
func (s Store) PendingReport(ctx context.Context, r *Run) (report []byte, configMap *corev1.ConfigMap, err error) {
	if r.Host.Annotations[reportSignal] != reportName(r.Host) {
		return nil, nil, nil
	}
	configMap, err = s.getConfigMap(ctx, r)
	if configMap == nil {
		return nil, nil, err
	}
	key := r.signedKey(configMap)
	switch key {
	case "":
		return nil, nil, nil
	case replacedKey:
		return []byte(configMap.Data[key]), nil, nil
	}
	return []byte(configMap.Data[key]), configMap, nil
}

func (r *Run) signedKey(configMap *corev1.ConfigMap) string {
	for _, key := range []string{infrav1.InspectionResultKey, replacedKey} {
		if report := configMap.Data[key]; report != "" && r.Credentials.Verify(r.Host, reportSignal, []byte(report)) {
			return key
		}
	}
	return ""
}

// getConfigMap returns nil if there is no ConfigMap.
func (s Store) getConfigMap(ctx context.Context, r *Run) (*corev1.ConfigMap, error) {
	configMap := &corev1.ConfigMap{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: r.Host.Namespace, Name: reportName(r.Host)}, configMap); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the report's ConfigMap: %w", err)
	}
	return configMap, nil
}

// StoreReport writes the ConfigMap, which is the first half of SendReport.
//
// Whatever has the ConfigMap's name is replaced, or else anyone who may create
// a ConfigMap could fail a host's every inspection.
func (s Store) StoreReport(ctx context.Context, r *Run, report []byte) error {
	next := &corev1.ConfigMap{
		ObjectMeta: token.OwnedMeta(r.Host, infrav1.InspectionResultSuffix),
		Data:       map[string]string{infrav1.InspectionResultKey: string(report)},
	}
	old, err := s.getConfigMap(ctx, r)
	switch {
	case err != nil:
		return err
	case old == nil:
		if err = s.Client.Create(ctx, next); apierrors.IsAlreadyExists(err) {
			return conflict(r)
		}
		return err
	case old.Data[infrav1.InspectionResultKey] == string(report) && old.DeletionTimestamp.IsZero() && metav1.IsControlledBy(old, r.Host):
		// The caller has started over. The controller deletes this version only with this very report.
		return nil
	}
	// An annotation that is out of date would pick the wrong report to keep.
	if err := s.hostUnchanged(ctx, r); err != nil {
		return err
	}

	if ptr.Deref(old.Immutable, false) || !old.DeletionTimestamp.IsZero() {
		if err = s.forceDelete(ctx, old); err == nil {
			return conflict(r)
		}
	} else {
		// A report with no annotation may belong to a request that is about to write one.
		key := r.signedKey(old)
		if key == "" && metav1.IsControlledBy(old, r.Host) {
			key = infrav1.InspectionResultKey
		}
		if replaced := old.Data[key]; replaced != "" && len(replaced)+len(report) <= corev1.MaxSecretSize {
			next.Data[replacedKey] = replaced
		}
		next.ResourceVersion = old.ResourceVersion
		err = s.Client.Update(ctx, next)
	}
	if apierrors.IsNotFound(err) {
		return conflict(r)
	}
	return err
}

// forceDelete deletes a ConfigMap that cannot be given a report.
func (s Store) forceDelete(ctx context.Context, old *corev1.ConfigMap) error {
	if len(old.Finalizers) > 0 {
		old.Finalizers = nil
		if err := s.Client.Update(ctx, old); err != nil {
			return err
		}
	}
	return s.Client.Delete(ctx, old, client.Preconditions{ResourceVersion: &old.ResourceVersion})
}

// hostUnchanged returns a conflict if the host has been written since it was read.
// What was read of its ConfigMap since may then belong to another annotation.
func (s Store) hostUnchanged(ctx context.Context, r *Run) error {
	latest := &infrav1.PhysicalHost{}
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(r.Host), latest); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the host: %w", err)
	}
	if latest.ResourceVersion != r.Host.ResourceVersion {
		return conflict(r)
	}
	return nil
}

func conflict(r *Run) error {
	return apierrors.NewConflict(corev1.Resource("configmaps"), reportName(r.Host), errors.New("it or its host changed meanwhile"))
}
