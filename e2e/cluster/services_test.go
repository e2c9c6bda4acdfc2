//go:build e2e

package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// kube-proxy rewrites its rules every hour, and when its node's zone changes.
func TestServicesSurviveAFullSync(t *testing.T) {
	const nft = "kubectl --namespace kube-system exec daemonset/kube-proxy -- nft --handle list "
	sh := suite.Shell(t.TempDir())
	testenv.Test(t, features.New("kube-proxy").Assess("keeps them", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		// Rewritten rules have new handles.
		rules := func(context.Context) (string, error) { return sh.Run(t, nft+"chain ip kube-proxy services"), nil }
		for _, change := range []string{"=elsewhere", "-"} {
			before, _ := rules(ctx)
			sh.Run(t, "kubectl label nodes --all topology.kubernetes.io/zone"+change)
			suite.WaitFor(t, time.Minute, rules, func(now string) bool { return now != before })
			assert.Contains(t, sh.Run(t, nft+"map ip kube-proxy service-ips"), "10.96.0.1 . ")
		}
		return ctx
	}).Feature())
}
