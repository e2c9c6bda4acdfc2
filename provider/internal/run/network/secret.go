package network

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// Refusal says why a host cannot be given the network data that it should have.
type Refusal struct {
	// Reason is one of infrav1.NetworkDataReadyCondition.
	Reason  string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ReadSecret returns the data that a host's spec.networkDataSecretRef names, or a *Refusal.
// The Secret itself must name the host, or whoever edits a host could read any Secret.
func ReadSecret(ctx context.Context, live client.Reader, host *infrav1.PhysicalHost) ([]byte, error) {
	name, secret := host.Spec.NetworkDataSecretRef, &corev1.Secret{}
	if err := live.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: name}, secret); apierrors.IsNotFound(err) {
		return nil, refuse(infrav1.NetworkDataSecretNotFoundReason, "Secret %s does not exist. Create it, or remove spec.networkDataSecretRef", name)
	} else if err != nil {
		return nil, fmt.Errorf("reading the network data Secret: %w", err)
	}
	data := secret.Data[infrav1.NetworkDataKey]
	consumer, bound := secret.Annotations[infrav1.NetworkDataConsumerAnnotation]
	switch claim := host.Spec.ConsumerRef; {
	case secret.Annotations[infrav1.NetworkDataHostAnnotation] != host.Name:
		return nil, refuse(infrav1.NetworkDataNotAuthorizedReason, "Secret %s is not meant for this host. If it is, give it the annotation %s=%s",
			name, infrav1.NetworkDataHostAnnotation, host.Name)
	case claim != nil && bound && consumer != string(claim.UID):
		return nil, refuse(infrav1.NetworkDataStaleReason, "Secret %s was written for another machine. Update it, and set its annotation %s to %s",
			name, infrav1.NetworkDataConsumerAnnotation, claim.UID)
	case len(data) == 0 || len(data) > wire.MaxNetworkDataSize:
		return nil, refuse(infrav1.NetworkDataInvalidReason, "Secret %s needs the key %s, with 1 byte to %d KiB", name, infrav1.NetworkDataKey, wire.MaxNetworkDataSize>>10)
	}
	return data, nil
}

// Unready returns the host's condition, or a stand-in for it, unless the host needs no network
// data or has them for its present spec.
func Unready(host *infrav1.PhysicalHost) *metav1.Condition {
	condition := meta.FindStatusCondition(host.Status.Conditions, infrav1.NetworkDataReadyCondition)
	switch {
	case host.Spec.NetworkDataSecretRef == "":
		return nil
	case condition == nil || condition.ObservedGeneration != host.Generation:
		return &metav1.Condition{Reason: "NotChecked", Message: "Its Secret has not been checked yet"}
	case condition.Status != metav1.ConditionTrue:
		return condition
	}
	return nil
}
