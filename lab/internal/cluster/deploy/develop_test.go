package deploy

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
)

func container(manager *appsv1.Deployment) *corev1.Container {
	return &manager.Spec.Template.Spec.Containers[0]
}

func TestADevelopersFlagsComeBeforeAScenariosAndAreUndone(t *testing.T) {
	manager := managerWith("--own")
	container(manager).LivenessProbe = &corev1.Probe{PeriodSeconds: 10}
	replaceFlags(manager, []string{"--scenario"})
	shipped := manager.DeepCopy()

	require.NoError(t, develop(manager, &Development{Flags: []string{"--first"}, Debug: true}))
	assert.Equal(t, []string{"/reload/reloader", reload.DebugFlag}, container(manager).Command)
	assert.Contains(t, container(manager).Args, "--leader-elect=false")
	assert.Nil(t, container(manager).LivenessProbe)

	require.NoError(t, develop(manager, &Development{Flags: []string{"--mine=$(HOME)"}}))
	assert.Equal(t, []string{"--own", "--zap-encoder=console", "--mine=$$(HOME)", "--scenario"}, container(manager).Args)
	assert.NotNil(t, container(manager).LivenessProbe)
	assert.Len(t, manager.Spec.Template.Spec.Volumes, 1)

	require.NoError(t, develop(manager, nil))
	assert.Equal(t, shipped, manager)
}

func TestANewBuildKeepsTheUsersEdits(t *testing.T) {
	manager := managerWith()
	require.NoError(t, develop(manager, &Development{}))
	manager.Spec.Replicas = new(int32(2))
	edited := manager.DeepCopy()
	require.NoError(t, develop(manager, &Development{}))
	assert.Equal(t, edited, manager)
}

// developing returns a cluster whose one pod runs the reloader, and has reported an outcome.
func developing(t *testing.T, outcome string, status corev1.ContainerStatus) (Target, reload.Directory, *corev1.Pod) {
	directory, manager := reload.Directory(t.TempDir()), managerWith()
	filetest.Write(t, directory.Path("outcomes/p"), outcome)
	require.NoError(t, develop(manager, &Development{}))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: Manager.Namespace, Name: "p", Labels: managerLabels}, Spec: manager.Spec.Template.Spec}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
	return Target{Client: fake.NewClientBuilder().WithObjects(manager, pod).Build()}, directory, pod
}

func TestDevelopWaitsForItsOwnBuild(t *testing.T) {
	for outcome, want := range map[string]string{
		`{"Build": "new"}`:                    "",
		`{"Build": "old", "Failure": "boom"}`: "not ready after 3m0s: the pod p does not serve with the new build",
		`{"Build": "new", "Failure": "boom"}`: "the new manager does not start: boom",
	} {
		target, directory, _ := developing(t, outcome, corev1.ContainerStatus{Ready: true})
		synctest.Test(t, func(t *testing.T) {
			if _, err := target.Develop(t.Context(), Development{}, directory, "new"); want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, want)
			}
		})
	}
}

func TestEarlierRestartsDoNotCountAgainstAFixedBuild(t *testing.T) {
	target, directory, pod := developing(t, `{"Build": "new"}`, crashing(maxRestarts))
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		go func() {
			_, err := target.Develop(t.Context(), Development{}, directory, "new")
			ended <- err
		}()
		synctest.Wait()
		pod.Status.ContainerStatuses[0].Ready = true // The kubelet is the last to know.
		require.NoError(t, target.Client.Status().Update(t.Context(), pod))
		assert.NoError(t, <-ended)
	})
}
