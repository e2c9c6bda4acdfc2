package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
)

// Annotations on the manager's Deployment while it runs a developer's builds.
const (
	// originalSpec holds the spec to restore, without the addedFlags.
	originalSpec = "b7lab/shipped-spec"
	// developedWith holds the Development, as JSON.
	developedWith = "b7lab/developed-with"
)

const reloadVolume = "b7lab-reload"

// volumeManifest brings a directory of the node to the pod. The manager's namespace
// enforces the restricted Pod Security Standard, which allows a claim but no hostPath.
const volumeManifest = `apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: %[3]s}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  storageClassName: ""
  volumeName: %[1]s
`

// Development says how the manager runs a developer's builds.
type Development struct {
	// Flags come after the lab's own, and before those of a scenario.
	Flags []string
	// Debug runs it under Delve.
	Debug bool
}

// Develop makes the manager's pod run the builds that appear in dir, and waits until
// it runs the given one. It returns the Deployment.
func (t Target) Develop(ctx context.Context, mode Development, dir reload.Directory, build string) (*appsv1.Deployment, error) {
	volume, err := objectyaml.Decode(fmt.Appendf(nil, volumeManifest, reloadVolume, Manager.Namespace, reload.InNode))
	if err != nil {
		return nil, err
	}
	if err := Apply(ctx, t.Client, volume); err != nil {
		return nil, err
	}
	manager, err := t.changeManager(ctx, func(manager *appsv1.Deployment) error { return develop(manager, &mode) })
	if err != nil {
		return nil, err
	}
	return manager, await(ctx, func(ctx context.Context) error {
		// A scenario may change its flags meanwhile.
		*manager = appsv1.Deployment{}
		if err := t.Client.Get(ctx, Manager, manager); err != nil {
			return err
		}
		pods, err := t.livePods(ctx, manager)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			switch outcome := dir.Outcome(pod.Name); {
			case !isCurrent(&pod, manager):
			case outcome.Build != build:
				return fmt.Errorf("the pod %s does not serve with the new build; see b7lab logs manager", pod.Name)
			case outcome.Failure != "":
				return permanentError{fmt.Errorf("the new manager does not start: %s", outcome.Failure)}
			}
		}
		err = onlyCurrent(pods, manager)
		if restarts, ok := errors.AsType[permanentError](err); ok {
			return restarts.error // Earlier builds or faults may have caused them.
		}
		return err
	})
}

// StopDeveloping gives the manager's pod back the program that the lab started with.
func (t Target) StopDeveloping(ctx context.Context) error {
	manager, err := t.changeManager(ctx, func(manager *appsv1.Deployment) error { return develop(manager, nil) })
	if err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error { return t.rolledOut(ctx, manager) })
}

// develop applies mode to the Deployment, or restores the original if mode is nil. If the
// mode is already applied it changes nothing, which keeps the user's own edits.
func develop(manager *appsv1.Deployment, mode *Development) error {
	wanted := ""
	if mode != nil {
		wanted = toJSON(mode)
	}
	if manager.Annotations[developedWith] == wanted {
		return nil
	}
	added := flagsAdded(manager)
	replaceFlags(manager, nil)
	if shipped, ok := manager.Annotations[originalSpec]; ok {
		manager.Spec = appsv1.DeploymentSpec{}
		if err := json.Unmarshal([]byte(shipped), &manager.Spec); err != nil {
			return fmt.Errorf("its annotation %s is damaged (%w); run b7lab down, then b7lab up", originalSpec, err)
		}
	}
	delete(manager.Annotations, originalSpec)
	delete(manager.Annotations, developedWith)
	if mode != nil {
		metav1.SetMetaDataAnnotation(&manager.ObjectMeta, originalSpec, toJSON(manager.Spec))
		metav1.SetMetaDataAnnotation(&manager.ObjectMeta, developedWith, wanted)
		mode.applyTo(&manager.Spec)
	}
	replaceFlags(manager, added)
	return nil
}

// applyTo keeps the pod's ServiceAccount and security settings.
func (mode Development) applyTo(spec *appsv1.DeploymentSpec) {
	// A manager under Delve holds no lease, so the old pod must stop before the new one starts.
	spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	pod := &spec.Template.Spec
	container := &pod.Containers[0]
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: reloadVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: reloadVolume}},
	})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: reloadVolume, MountPath: string(reload.InPod)})
	container.Command = []string{reload.InPod.Path(reload.RunnerProgram)}
	container.Args = append(container.Args, "--zap-encoder=console")
	for _, flag := range mode.Flags {
		// The kubelet would take $(NAME) for a variable.
		container.Args = append(container.Args, strings.ReplaceAll(flag, "$", "$$"))
	}
	if mode.Debug {
		// At a breakpoint the manager answers no probe and renews no lease. Delve needs more memory.
		spec.Replicas = new(int32(1))
		container.Command = append(container.Command, reload.DebugFlag)
		container.Args = append(container.Args, "--leader-elect=false")
		container.LivenessProbe, container.Resources.Limits = nil, nil
	}
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // Plain data cannot fail.
	return string(text)
}
