//go:build e2e

// Package suite holds what the end-to-end suites share. They are e2e-framework features
// that need root or sudo, and make lab-e2e runs them one after the other. A file with
// the build tag long holds tests that it leaves to make lab-e2e-long.
package suite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
)

// NewEnvironment returns an environment that calls hooks before each test. It reads no
// flags and names the lab's kubeconfig, so the framework never looks for the developer's.
func NewEnvironment(hooks ...env.TestFunc) env.Environment {
	utilruntime.Must(errors.Join(infrav1.AddToScheme(scheme.Scheme), clusterv1.AddToScheme(scheme.Scheme)))
	cfg := envconf.NewWithKubeConfig(Lab().Kubeconfig()).WithNamespace(metav1.NamespaceDefault)
	return environment{env.NewWithConfig(cfg).BeforeEachTest(hooks...)}
}

// Main runs a suite and stops its lab. That is no Finish function, since those do not
// see the exit status: after a failure, the lab may not be fit for the next suite.
func Main(m *testing.M, testenv env.Environment) {
	status := testenv.Run(m)
	if started != nil && (status != 0 || !outlivesSuite(*started)) {
		if err := Lab().Down(context.Background()); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

type environment struct{ env.Environment }

// Test ends a feature at its first failed step, and always runs its teardown. By itself,
// the framework goes on after a failed assert, and skips the teardown if the setup fails
// or fail-fast is on.
func (e environment) Test(t *testing.T, tested ...features.Feature) context.Context {
	t.Helper()
	if len(tested) == 0 {
		t.Fatal("the test has no features")
	}
	var strict []features.Feature
	for _, feature := range tested {
		builder := features.New(feature.Name())
		for _, step := range slices.Backward(features.GetStepsByLevel(feature.Steps(), features.LevelTeardown)) {
			builder.Setup(func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
				t.Cleanup(func() { step.Func()(ctx, t, cfg) })
				return ctx
			})
		}
		for _, step := range feature.Steps() {
			if step.Level() != features.LevelTeardown {
				builder.WithStep(step.Name(), step.Level(), func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
					if ctx = step.Func()(ctx, t, cfg); t.Failed() {
						t.FailNow()
					}
					return ctx
				})
			}
		}
		strict = append(strict, builder.Feature())
	}
	return e.Environment.Test(t, strict...)
}

// UseLab returns a hook that starts a lab, points cfg.Client at its management cluster,
// and saves its logs if the test fails. A suite of which RUN picks no test starts none.
func UseLab(config lab.Config) env.TestFunc {
	return func(ctx context.Context, cfg *envconf.Config, t *testing.T) (context.Context, error) {
		Start(t, config)
		SaveLogsOnFailure(t)
		rest, err := Lab().RESTConfig(ctx)
		if err != nil {
			return ctx, err
		}
		rest.QPS = -1
		client, err := klient.New(rest)
		cfg.WithClient(client)
		return ctx, err
	}
}

// CheckInvariants is a hook that fails the test if it breaks an invariant.
func CheckInvariants(ctx context.Context, _ *envconf.Config, t *testing.T) (context.Context, error) {
	earlier := Violations(t)
	t.Cleanup(func() {
		// Each line has its time, so those of an earlier lab cannot pass for new ones.
		broken := slices.DeleteFunc(Violations(t), func(line string) bool { return slices.Contains(earlier, line) })
		assert.Empty(t, broken, "invariants were broken")
	})
	return ctx, nil
}
