// Package handoff carries an inspection report from the callback server to the
// host controller, in a ConfigMap that a signed annotation on the host vouches for.
//
// The two cannot be written at once. So a report that is replaced stays in the
// ConfigMap beside the new one, and counts for as long as the annotation is its own.
package handoff

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// replacedKey holds the report that was there before the present one.
const replacedKey = "replaced.json"

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete

// Name returns the name of a host's ConfigMap, which is the annotation's value.
func Name(host *infrav1.PhysicalHost) string { return host.Name + infrav1.InspectionResultSuffix }

// Pending returns the report that the host's annotation vouches for, or nil if
// there is none or it is forged. live must read from the API server.
//
// carrier is the ConfigMap to delete once the report is in the host's status.
// It is nil if the ConfigMap holds a newer report, whose annotation may yet come.
func Pending(ctx context.Context, live client.Reader, host *infrav1.PhysicalHost, credentials *token.Credentials) (report []byte, carrier *corev1.ConfigMap, err error) {
	if host.Annotations[infrav1.InspectionResultRefAnnotation] != Name(host) {
		return nil, nil, nil
	}
	carrier, err = get(ctx, live, host)
	if carrier == nil {
		return nil, nil, err
	}
	key := vouchedKey(carrier, host, credentials)
	switch key {
	case "":
		return nil, nil, nil
	case replacedKey:
		return []byte(carrier.Data[key]), nil, nil
	}
	return []byte(carrier.Data[key]), carrier, nil
}

func vouchedKey(carrier *corev1.ConfigMap, host *infrav1.PhysicalHost, credentials *token.Credentials) string {
	for _, key := range []string{infrav1.InspectionResultKey, replacedKey} {
		if report := carrier.Data[key]; report != "" && credentials.Verify(host, infrav1.InspectionResultRefAnnotation, []byte(report)) {
			return key
		}
	}
	return ""
}

// get returns nil if there is no ConfigMap.
func get(ctx context.Context, live client.Reader, host *infrav1.PhysicalHost) (*corev1.ConfigMap, error) {
	carrier := &corev1.ConfigMap{}
	if err := live.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: Name(host)}, carrier); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the report's ConfigMap: %w", err)
	}
	return carrier, nil
}

// Store writes the ConfigMap, and the caller then signs the host. After a
// conflict the caller reads the host again and starts over.
//
// Whatever has the ConfigMap's name is replaced, or else anyone who may create
// a ConfigMap could fail a host's every inspection.
func Store(ctx context.Context, live client.Client, host *infrav1.PhysicalHost, credentials *token.Credentials, report []byte) error {
	next := &corev1.ConfigMap{
		ObjectMeta: token.OwnedMeta(host, infrav1.InspectionResultSuffix),
		Data:       map[string]string{infrav1.InspectionResultKey: string(report)},
	}
	old, err := get(ctx, live, host)
	switch {
	case err != nil:
		return err
	case old == nil:
		if err = live.Create(ctx, next); apierrors.IsAlreadyExists(err) {
			return changed(host)
		}
		return err
	case old.Data[infrav1.InspectionResultKey] == string(report) && old.DeletionTimestamp.IsZero() && metav1.IsControlledBy(old, host):
		// The caller has started over. The controller deletes this version only with this very report.
		return nil
	}
	// An annotation that is out of date would pick the wrong report to keep.
	if err := Unchanged(ctx, live, host); err != nil {
		return err
	}

	if ptr.Deref(old.Immutable, false) || !old.DeletionTimestamp.IsZero() {
		if err = remove(ctx, live, old); err == nil {
			return changed(host)
		}
	} else {
		// A report with no annotation may belong to a request that is about to write one.
		key := vouchedKey(old, host, credentials)
		if key == "" && metav1.IsControlledBy(old, host) {
			key = infrav1.InspectionResultKey
		}
		if replaced := old.Data[key]; replaced != "" && len(replaced)+len(report) <= corev1.MaxSecretSize {
			next.Data[replacedKey] = replaced
		}
		next.ResourceVersion = old.ResourceVersion
		err = live.Update(ctx, next)
	}
	if apierrors.IsNotFound(err) {
		return changed(host)
	}
	return err
}

// remove deletes a ConfigMap that cannot be given a report.
func remove(ctx context.Context, live client.Client, old *corev1.ConfigMap) error {
	if len(old.Finalizers) > 0 {
		old.Finalizers = nil
		if err := live.Update(ctx, old); err != nil {
			return err
		}
	}
	return live.Delete(ctx, old, client.Preconditions{ResourceVersion: &old.ResourceVersion})
}

// Unchanged returns a conflict if the host has been written since it was read.
// What was read of its ConfigMap since may then belong to another annotation.
func Unchanged(ctx context.Context, live client.Reader, host *infrav1.PhysicalHost) error {
	latest := &infrav1.PhysicalHost{}
	if err := live.Get(ctx, client.ObjectKeyFromObject(host), latest); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the host: %w", err)
	}
	if latest.ResourceVersion != host.ResourceVersion {
		return changed(host)
	}
	return nil
}

func changed(host *infrav1.PhysicalHost) error {
	return apierrors.NewConflict(corev1.Resource("configmaps"), Name(host), errors.New("it or its host changed meanwhile"))
}
