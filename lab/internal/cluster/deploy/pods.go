package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/process"
)

// Target is a cluster to deploy to.
type Target struct {
	Client client.Client
	Config *rest.Config
	// Log names the file that gets the log of a part that fails.
	Log func(part string) string
	// AwaitServices returns when pods can reach the API server by its Service.
	AwaitServices func(context.Context) error
}

// install applies a controller's objects. Its Deployment waits for the Service
// network, without which the pod would crash and then back off.
func (t Target) install(ctx context.Context, objects []*unstructured.Unstructured) error {
	var deployments, others []*unstructured.Unstructured
	for _, object := range objects {
		// A Provider is applied late too, so that its CRD is served by then.
		if kind := object.GetKind(); kind == "Deployment" || kind == "Provider" {
			deployments = append(deployments, object)
		} else {
			others = append(others, object)
		}
	}
	if err := Apply(ctx, t.Client, others); err != nil {
		return err
	}
	if err := await(ctx, t.AwaitServices); err != nil {
		return err
	}
	return Apply(ctx, t.Client, deployments)
}

// maxRestarts ends the wait early for a controller that keeps crashing.
const maxRestarts = 3

// awaitDeployment waits until a Deployment has a ready pod. If it gets none, the
// error shows the end of the pod's log.
func (t Target) awaitDeployment(ctx context.Context, part string, key client.ObjectKey) error {
	var pod *corev1.Pod
	err := await(ctx, func(ctx context.Context) error {
		var deployment appsv1.Deployment
		if err := t.Client.Get(ctx, key, &deployment); err != nil || deployment.Status.ReadyReplicas > 0 {
			return err
		}
		var pods corev1.PodList
		err := t.Client.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))
		if err != nil || len(pods.Items) == 0 {
			return errors.Join(errors.New("it has no pod"), err)
		}
		pod = &pods.Items[0]
		return whyNotReady(pod)
	})
	if err == nil || pod == nil || ctx.Err() != nil {
		return err
	}
	return errors.Join(&process.Error{Part: part, Log: t.Log(part), Err: err}, t.saveLog(ctx, pod, t.Log(part)))
}

func whyNotReady(pod *corev1.Pod) error {
	for _, container := range pod.Status.ContainerStatuses {
		if ended := container.LastTerminationState.Terminated; ended != nil && container.RestartCount >= maxRestarts {
			return permanentError{fmt.Errorf("pod %s keeps ending with status %d", pod.Name, ended.ExitCode)}
		}
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Errorf("pod %s waits: %s %s", pod.Name, waiting.Reason, waiting.Message)
		}
	}
	return fmt.Errorf("pod %s is %s and not ready", pod.Name, pod.Status.Phase)
}

func (t Target) saveLog(ctx context.Context, pod *corev1.Pod, path string) error {
	core, err := corev1client.NewForConfig(t.Config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var log []byte
	// A container that has only just been restarted has an empty log, so read the previous one too.
	for _, previous := range []bool{true, false} {
		options := &corev1.PodLogOptions{Previous: previous, TailLines: new(int64(2000))}
		part, err := core.Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		// For a container that it has removed, the kubelet sends this with status 200.
		if err == nil && !bytes.HasPrefix(part, []byte("unable to retrieve container logs")) {
			log = append(log, part...)
		}
	}
	return os.WriteFile(path, log, 0o600)
}
