package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// ManagerContainer is the name of the container in Manager's pods.
const ManagerContainer = "manager"

// addedFlags is an annotation on the Deployment: the flags that SetManagerFlags added, one a line.
const addedFlags = "b7lab/added-flags"

// SetManagerFlags gives the manager these flags after its own, replacing those
// of the previous call, and waits for the rollout.
func (t Target) SetManagerFlags(ctx context.Context, flags []string) error {
	manager, err := t.changeManager(ctx, func(manager *appsv1.Deployment) error {
		replaceFlags(manager, flags)
		return nil
	})
	if err != nil {
		return err
	}
	err = await(ctx, func(ctx context.Context) error { return t.rolledOut(ctx, manager) })
	if err != nil {
		return fmt.Errorf("restarting the manager: %w; see b7lab logs manager", err)
	}
	return nil
}

// changeManager returns the Deployment as changed.
func (t Target) changeManager(ctx context.Context, change func(*appsv1.Deployment) error) (manager *appsv1.Deployment, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		manager = &appsv1.Deployment{}
		if err := t.Client.Get(ctx, Manager, manager); err != nil {
			return err
		}
		if err := change(manager); err != nil {
			return err
		}
		return t.Client.Update(ctx, manager)
	})
	if err != nil {
		return nil, fmt.Errorf("changing the manager's Deployment: %w", err)
	}
	return manager, nil
}

func flagsAdded(manager *appsv1.Deployment) []string {
	return strings.FieldsFunc(manager.Annotations[addedFlags], func(r rune) bool { return r == '\n' })
}

func replaceFlags(manager *appsv1.Deployment, flags []string) {
	args := &manager.Spec.Template.Spec.Containers[0].Args
	for _, flag := range slices.Backward(flagsAdded(manager)) {
		// Remove the last match, since the user may have set the same flag.
		for i, arg := range slices.Backward(*args) {
			if arg == flag {
				*args = slices.Delete(*args, i, i+1)
				break
			}
		}
	}
	*args = append(*args, flags...)
	if delete(manager.Annotations, addedFlags); len(flags) > 0 {
		metav1.SetMetaDataAnnotation(&manager.ObjectMeta, addedFlags, strings.Join(flags, "\n"))
	}
}

func (t Target) rolledOut(ctx context.Context, manager *appsv1.Deployment) error {
	pods, err := t.livePods(ctx, manager)
	if err != nil {
		return err
	}
	return onlyCurrent(pods, manager)
}

func (t Target) livePods(ctx context.Context, manager *appsv1.Deployment) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := t.Client.List(ctx, &pods, client.InNamespace(manager.Namespace), client.MatchingLabels(manager.Spec.Selector.MatchLabels))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	}), err
}

func isCurrent(pod *corev1.Pod, manager *appsv1.Deployment) bool {
	has, wanted := pod.Spec.Containers[0], manager.Spec.Template.Spec.Containers[0]
	return slices.Equal(has.Command, wanted.Command) && slices.Equal(has.Args, wanted.Args) && pod.DeletionTimestamp == nil
}

// onlyCurrent is nil if there are pods, and all are current and ready.
func onlyCurrent(pods []corev1.Pod, manager *appsv1.Deployment) error {
	if len(pods) == 0 {
		return errors.New("it has no pod")
	}
	var old error
	for _, pod := range pods {
		if !isCurrent(&pod, manager) {
			old = fmt.Errorf("the old pod %s has not ended", pod.Name)
		} else if len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
			return whyNotReady(&pod)
		}
	}
	return old
}

// AwaitAPIServer returns when the API server serves the lab's kinds.
func (t Target) AwaitAPIServer(ctx context.Context) error {
	return await(ctx, func(ctx context.Context) error {
		return t.Client.List(ctx, &infrav1.PhysicalHostList{}, client.Limit(1))
	})
}
