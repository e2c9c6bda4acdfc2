//go:build e2e && long

package provisioning_test

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/k8s"
	"sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// waitForObject returns a named object once it matches, and shows it if it never does.
func waitForObject[T k8s.Object](t *testing.T, cfg *envconf.Config, timeout time.Duration, name string, object T, match func(T) bool) T {
	t.Helper()
	object.SetName(name)
	object.SetNamespace(cfg.Namespace())
	err := wait.For(conditions.New(cfg.Client().Resources()).ResourceMatch(object, func(k8s.Object) bool { return match(object) }), suite.Within(timeout))
	require.NoError(t, err, "%+v", object)
	return object
}

// releaseAll is a teardown step that leaves the lab with no machine.
func releaseAll(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
	r := cfg.Client().Resources(cfg.Namespace())
	var clusters clusterv1.ClusterList
	require.NoError(t, r.List(ctx, &clusters))
	require.NoError(t, r.GetControllerRuntimeClient().DeleteAllOf(ctx, &clusterv1.Cluster{}, client.InNamespace(cfg.Namespace())))
	require.NoError(t, wait.For(conditions.New(r).ResourcesDeleted(&clusters), suite.Within(suite.ReleaseTimeout)))
	for _, name := range hosts {
		waitForObject(t, cfg, suite.ReleaseTimeout, name, &infrav1.PhysicalHost{}, isFree)
	}
	return ctx
}

func isFree(host *infrav1.PhysicalHost) bool {
	return host.Status.State == infrav1.StateAvailable && host.Spec.ConsumerRef == nil
}

// machine is a tiny machine whose user-data holds a random value.
type machine struct {
	name, secret string
	created      time.Time
}

func newMachine(t *testing.T, name, host string) machine {
	m := machine{name: name, secret: "join-token: " + rand.Text(), created: time.Now()}
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{Name: name, Host: host, UserData: "#cloud-config\n" + m.secret + "\n"}))
	return m
}

// waitForHost returns the host that the machine claims.
func (m machine) waitForHost(t *testing.T, cfg *envconf.Config) string {
	claimed := func(host infrav1.PhysicalHost) bool {
		return host.Spec.ConsumerRef != nil && host.Spec.ConsumerRef.Name == m.name
	}
	var all infrav1.PhysicalHostList
	require.NoError(t, wait.For(conditions.New(cfg.Client().Resources()).ResourceListMatchN(&all, 1, func(host k8s.Object) bool {
		return claimed(*host.(*infrav1.PhysicalHost))
	}), suite.Within(suite.ReleaseTimeout)), "%s has no host", m.name)
	return all.Items[slices.IndexFunc(all.Items, claimed)].Name
}

// waitForOS waits until the console ends with the start of an OS that was written for this machine.
func (m machine) waitForOS(t *testing.T, host string) {
	t.Helper()
	suite.WaitForConsole(t, host, 0, `\ntiny: provider-id=b7://default/`+host+`\n+tiny: user-data: #cloud-config\n+tiny: user-data: `+m.secret+`\n+tiny: ready\n*$`)
	t.Logf("%s booted its OS on %s %.1f s after it was created", m.name, host, time.Since(m.created).Seconds())
}

// waitForFalse returns the Beskar7Machine once one of its conditions is False for a reason.
func (m machine) waitForFalse(t *testing.T, cfg *envconf.Config, condition, reason string) *infrav1.Beskar7Machine {
	t.Helper()
	return waitForObject(t, cfg, suite.ProvisionTimeout, m.name, &infrav1.Beskar7Machine{}, func(machine *infrav1.Beskar7Machine) bool {
		found := meta.FindStatusCondition(machine.Status.Conditions, condition)
		return found != nil && found.Status == metav1.ConditionFalse && found.Reason == reason
	})
}

// delete deletes the Cluster API Machine, and waits until it is gone.
func (m machine) delete(t *testing.T, cfg *envconf.Config) {
	r, owner := cfg.Client().Resources(), &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: cfg.Namespace(), Name: m.name}}
	require.NoError(t, r.Delete(t.Context(), owner))
	require.NoError(t, wait.For(conditions.New(r).ResourceDeleted(owner), suite.Within(suite.ReleaseTimeout)), "the Machine %s is still there", m.name)
}

// waitForRelease returns a host once it is free, and its VM off.
func waitForRelease(t *testing.T, cfg *envconf.Config, name string) *infrav1.PhysicalHost {
	suite.WaitForHost(t, suite.ReleaseTimeout, name, suite.Released)
	return waitForObject(t, cfg, suite.ClusterTimeout, name, &infrav1.PhysicalHost{}, isFree)
}

// inspections counts the times that the inspector has started on a host.
func inspections(t *testing.T, host string) int {
	return len(regexp.MustCompile(`(?m)^inspector:.*loading drivers$`).FindAllString(suite.Console(t, host), -1))
}
