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
	"github.com/beskar7-lab/beskar7/lab/internal/reload"
)

// Annotations on the manager's Deployment while it runs a developer's builds.
const (
	// shippedSpec is what its spec was before, less the addedFlags.
	shippedSpec = "b7lab/shipped-spec"
	// developedWith is the Development.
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

// Develop makes the manager's pod run what directory is offered, and waits until it
// runs that build. It returns the Deployment.
func (t Target) Develop(ctx context.Context, how Development, directory reload.Directory, build string) (*appsv1.Deployment, error) {
	volume, err := objectyaml.Decode(fmt.Appendf(nil, volumeManifest, reloadVolume, Manager.Namespace, reload.InNode))
	if err != nil {
		return nil, err
	}
	if err := Apply(ctx, t.Client, volume); err != nil {
		return nil, err
	}
	manager, err := t.changeManager(ctx, func(manager *appsv1.Deployment) error { return develop(manager, &how) })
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
			switch outcome := directory.Outcome(pod.Name); {
			case !isCurrent(&pod, manager):
			case outcome.Build != build:
				return fmt.Errorf("the pod %s does not serve with the new build; see b7lab logs manager", pod.Name)
			case outcome.Failure != "":
				return permanentError{fmt.Errorf("the new manager does not start: %s", outcome.Failure)}
			}
		}
		err = onlyCurrent(pods, manager)
		if restarts, ok := errors.AsType[permanentError](err); ok {
			return restarts.error // They are those of earlier builds, or of faults.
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

// develop leaves a Deployment that is developed so already as it is, with any edits
// of the user's. With nil it restores the shipped one.
func develop(manager *appsv1.Deployment, how *Development) error {
	wanted := ""
	if how != nil {
		wanted = toJSON(how)
	}
	if manager.Annotations[developedWith] == wanted {
		return nil
	}
	added := flagsAdded(manager)
	replaceFlags(manager, nil)
	if shipped, ok := manager.Annotations[shippedSpec]; ok {
		manager.Spec = appsv1.DeploymentSpec{}
		if err := json.Unmarshal([]byte(shipped), &manager.Spec); err != nil {
			return fmt.Errorf("its annotation %s is damaged (%w); run b7lab down, then b7lab up", shippedSpec, err)
		}
	}
	delete(manager.Annotations, shippedSpec)
	delete(manager.Annotations, developedWith)
	if how != nil {
		metav1.SetMetaDataAnnotation(&manager.ObjectMeta, shippedSpec, toJSON(manager.Spec))
		metav1.SetMetaDataAnnotation(&manager.ObjectMeta, developedWith, wanted)
		how.applyTo(&manager.Spec)
	}
	replaceFlags(manager, added)
	return nil
}

// applyTo keeps the pod's account and its security settings.
func (how Development) applyTo(spec *appsv1.DeploymentSpec) {
	// A manager under Delve holds no lease, so no two may overlap.
	spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	pod := &spec.Template.Spec
	container := &pod.Containers[0]
	pod.Volumes = append(pod.Volumes, corev1.Volume{
		Name: reloadVolume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: reloadVolume}},
	})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: reloadVolume, MountPath: string(reload.InPod)})
	container.Command = []string{reload.InPod.Path(reload.RunnerProgram)}
	container.Args = append(container.Args, "--zap-encoder=console")
	for _, flag := range how.Flags {
		// The kubelet would take $(NAME) for a variable.
		container.Args = append(container.Args, strings.ReplaceAll(flag, "$", "$$"))
	}
	if how.Debug {
		// At a breakpoint the manager answers no probe and renews no lease. Delve is large.
		spec.Replicas = new(int32(1))
		container.Command = append(container.Command, reload.DebugFlag)
		container.Args = append(container.Args, "--leader-elect=false")
		container.LivenessProbe, container.Resources.Limits = nil, nil
	}
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // Neither of its two types can fail.
	return string(text)
}
