//go:build e2e && long

package provisioning_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// step is one assessment of a story.
type step struct {
	name string
	run  func(*testing.T)
}

// tell runs steps as one feature, and leaves the lab with no machine, whatever
// happens. The steps share their variables, so none runs after one has failed.
func tell(t *testing.T, feature string, steps ...step) {
	suite.Watch(t)
	t.Cleanup(func() { releaseAll(t) })
	builder := features.New(feature)
	for _, step := range steps {
		builder.Assess(step.name, func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			step.run(t)
			return ctx
		})
	}
	environment.Test(t, builder.Feature())
}

func releaseAll(t *testing.T) {
	ctx := context.Background()
	require.NoError(t, kube.DeleteAllOf(ctx, &clusterv1.Cluster{}, client.InNamespace(metav1.NamespaceDefault)))
	suite.Eventually(t, suite.ReleaseTimeout, func(c *assert.CollectT) {
		var clusters clusterv1.ClusterList
		require.NoError(c, kube.List(ctx, &clusters))
		assert.Empty(c, clusters.Items)
		for _, name := range hosts {
			assert.Equal(c, infrav1.StateAvailable, get[infrav1.PhysicalHost](c, name).Status.State)
		}
	})
}

// get reads an object of the default namespace.
func get[T any, P interface {
	*T
	client.Object
}](t require.TestingT, name string) P {
	object := P(new(T))
	require.NoError(t, kube.Get(context.Background(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, object))
	return object
}

// machine is a tiny machine whose user-data holds a random value.
type machine struct {
	name, secret string
	created      time.Time
}

func newMachine(t *testing.T, name, host string) machine {
	t.Helper()
	m := machine{name: name, secret: "join-token: " + rand.Text(), created: time.Now()}
	require.NoError(t, theLab.CreateMachine(t.Context(), lab.Machine{Name: name, Host: host, UserData: "#cloud-config\n" + m.secret + "\n"}))
	return m
}

// awaitHost returns the host that the machine claims.
func (m machine) awaitHost(t *testing.T) (name string) {
	t.Helper()
	suite.Eventually(t, suite.ReleaseTimeout, func(c *assert.CollectT) {
		for _, host := range hosts {
			if consumer := get[infrav1.PhysicalHost](c, host).Spec.ConsumerRef; consumer != nil && consumer.Name == m.name {
				name = host
				return
			}
		}
		c.Errorf("%s has no host", m.name)
	})
	return name
}

// awaitOS waits until the host has booted an OS that was written for this machine.
func (m machine) awaitOS(t *testing.T, host string) {
	t.Helper()
	want := []string{
		"tiny: provider-id=b7://default/" + host,
		"tiny: user-data: #cloud-config",
		"tiny: user-data: " + m.secret,
		"tiny: ready",
	}
	suite.Eventually(t, suite.ProvisionTimeout, func(c *assert.CollectT) {
		lines := slices.DeleteFunc(suite.Console(c, host), func(line string) bool { return line == "" })
		assert.Equal(c, want, lines[max(0, len(lines)-len(want)):], "the end of the console of %s", host)
	})
	fmt.Printf("%s booted its OS on %s %.1f s after it was created\n", m.name, host, time.Since(m.created).Seconds())
}

// awaitCondition waits until a condition of the Beskar7Machine is False for a reason.
func (m machine) awaitCondition(t *testing.T, condition, reason string) {
	t.Helper()
	suite.Eventually(t, suite.ProvisionTimeout, func(c *assert.CollectT) {
		found := meta.FindStatusCondition(get[infrav1.Beskar7Machine](c, m.name).Status.Conditions, condition)
		require.NotNil(c, found)
		assert.Equal(c, metav1.ConditionFalse, found.Status)
		assert.Equal(c, reason, found.Reason)
	})
}

// remove deletes the Cluster API Machine, and waits until it is gone.
func (m machine) remove(t *testing.T) {
	t.Helper()
	owner := get[clusterv1.Machine](t, m.name)
	require.NoError(t, kube.Delete(t.Context(), owner))
	suite.Eventually(t, suite.ReleaseTimeout, func(c *assert.CollectT) {
		err := kube.Get(t.Context(), client.ObjectKeyFromObject(owner), owner)
		assert.True(c, apierrors.IsNotFound(err), "the Machine is still there: %v", err)
	})
}

// awaitReleased waits until a host is free, and its VM off.
func awaitReleased(t *testing.T, name string) {
	t.Helper()
	suite.Eventually(t, suite.ClusterTimeout, func(c *assert.CollectT) {
		host := get[infrav1.PhysicalHost](c, name)
		assert.Equal(c, infrav1.StateAvailable, host.Status.State)
		assert.Nil(c, host.Spec.ConsumerRef)
		assert.Equal(c, "Off", suite.Host(c, name).Power)
	})
}

// inspections counts the times that the inspector has started on a host.
func inspections(t *testing.T, host string) (count int) {
	for _, line := range suite.Console(t, host) {
		if strings.HasPrefix(line, "inspector:") && strings.HasSuffix(line, "loading drivers") {
			count++
		}
	}
	return count
}
