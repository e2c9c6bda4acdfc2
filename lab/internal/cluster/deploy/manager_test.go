package deploy

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

var managerLabels = map[string]string{"app": "manager"}

func managerWith(args ...string) *appsv1.Deployment {
	manager := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: Manager.Namespace, Name: Manager.Name}}
	manager.Spec.Selector = &metav1.LabelSelector{MatchLabels: managerLabels}
	manager.Spec.Template.Spec.Containers = []corev1.Container{{Args: args}}
	return manager
}

func crashing(restarts int32) corev1.ContainerStatus {
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2}}
	return corev1.ContainerStatus{RestartCount: restarts, LastTerminationState: ended}
}

func TestAddedFlagsReplaceOnlyThoseAddedBefore(t *testing.T) {
	own := []string{"--poll=1s", "--own"}
	manager := managerWith("--poll=1s", "--own")
	for _, flags := range [][]string{{"--poll=1s", "--timeout=5s"}, {"--filter=a in (b)"}, {"--twice", "--twice"}, nil} {
		replaceFlags(manager, flags)
		assert.Equal(t, append(own, flags...), manager.Spec.Template.Spec.Containers[0].Args)
	}
	assert.Empty(t, manager.Annotations)
}

func TestSetManagerFlagsWaitsForOnlyNewPods(t *testing.T) {
	pod := func(arg string, change func(*corev1.Pod)) client.Object {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: Manager.Namespace, Name: arg, Labels: managerLabels}}
		pod.Spec.Containers = []corev1.Container{{Args: []string{"--" + arg}}}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Ready: true}}}
		if change != nil {
			change(pod)
		}
		return pod
	}
	for name, test := range map[string]struct {
		pods []client.Object
		want string
	}{
		"rolled out":      {[]client.Object{pod("new", nil), pod("old", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })}, ""},
		"another's pod":   {[]client.Object{pod("new", func(p *corev1.Pod) { p.Labels = nil })}, "it has no pod"},
		"the old one too": {[]client.Object{pod("new", nil), pod("old", nil)}, "the old pod old has not ended"},
		"starting":        {[]client.Object{pod("new", func(p *corev1.Pod) { p.Status.ContainerStatuses = nil })}, "pod new is Running and not ready"},
		"ending": {[]client.Object{pod("new", func(p *corev1.Pod) {
			p.DeletionTimestamp, p.Finalizers = new(metav1.Now()), []string{"test/keep"}
		})}, "the old pod new has not ended"},
		"a flag that it refuses": {[]client.Object{pod("old", nil), pod("new", func(p *corev1.Pod) {
			p.Status.ContainerStatuses[0] = crashing(maxRestarts)
		})}, "restarting the manager: pod new keeps ending with status 2"},
	} {
		t.Run(name, func(t *testing.T) {
			store, conflicts := fake.NewClientBuilder().WithObjects(append(test.pods, managerWith())...).Build(), 1
			c := interceptor.NewClient(store, interceptor.Funcs{Update: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
				if conflicts--; conflicts >= 0 {
					return apierrors.NewConflict(appsv1.Resource("deployments"), Manager.Name, errors.New("changed"))
				}
				return c.Update(ctx, object)
			}})
			synctest.Test(t, func(t *testing.T) {
				if err := (Target{Client: c}).SetManagerFlags(t.Context(), []string{"--new"}); test.want == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, test.want)
				}
			})
			var manager appsv1.Deployment
			require.NoError(t, store.Get(t.Context(), Manager, &manager))
			assert.Equal(t, []string{"--new"}, manager.Spec.Template.Spec.Containers[0].Args)
		})
	}
}

func TestAwaitAPIServerRetriesRefusedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals := 3
		c := interceptor.NewClient(nil, interceptor.Funcs{List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			if refusals == 0 {
				return nil
			}
			refusals--
			return errors.New("connection refused")
		}})
		require.NoError(t, Target{Client: c}.AwaitAPIServer(t.Context()))
		assert.Zero(t, refusals)
	})
}
