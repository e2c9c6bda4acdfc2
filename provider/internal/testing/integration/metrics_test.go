package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/manager"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

func withMetrics(t *testing.T) func(*manager.Options) {
	return func(o *manager.Options) { o.MetricsBindAddress, o.SecureMetrics = testenv.FreeAddress(t), false }
}

// scrape returns the whole page, which holds the other tests' namespaces too.
func (s *testEnv) scrape() string {
	s.t.Helper()
	status, page := s.get("http://"+s.opts.MetricsBindAddress+"/metrics", "")
	require.Equal(s.t, http.StatusOK, status, page)
	return page
}

// awaitSamples waits for lines that start as given. NS stands for the namespace's label.
func (s *testEnv) awaitSamples(samples ...string) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		page := s.scrape()
		for _, sample := range samples {
			sample = strings.Replace(sample, "NS", fmt.Sprintf("namespace=%q", s.namespace), 1)
			assert.True(c, strings.Contains(page, "\nbeskar7_"+sample), "no %s", sample)
		}
	})
}

func TestMetricsTellOfARun(t *testing.T) {
	s := newTestEnv(t, withMetrics(t))
	v := s.addServer("host-0", func(v *server) { v.host.Labels = map[string]string{infrav1.ZoneLabel: "rack-1"} })
	s.register("broken", func(v *server) { v.config.Password = "another" })
	cluster := s.addInfraCluster("c", nil)
	n := s.addNode("m")
	n.provision()
	s.addNode("waiting", func(n *node) { n.owner.Spec.FailureDomain = "rack-9" })
	s.addNode("no-digest", func(n *node) {
		n.machine.Spec.TargetImageDigest, n.machine.Spec.TargetImageDigestURL = "", "https://127.0.0.1:1/SHA256SUMS"
	})

	s.awaitSamples(
		`controller_physicalhost_states_total{NS,state="Ready"} 1`,
		`controller_physicalhost_states_total{NS,state="Error"} 1`,
		`controller_physicalhost_states_total{NS,state="Available"} 0`,
		"controller_physicalhost_availability{NS} 0\n",
		"controller_physicalhost_maintenance_total{NS} 0\n",
		`controller_beskar7machine_states_total{NS,phase="Provisioned"} 1`,
		`controller_beskar7machine_states_total{NS,phase="Pending"} 2`,
		`controller_beskar7cluster_states_total{NS,ready="true"} 1`,
		`controller_beskar7cluster_failure_domains_total{cluster="c",NS} 1`,
		`controller_beskar7cluster_failure_domain_discovery_total{NS,outcome="success"}`,
		`controller_reconciliation_total{controller="physicalhost",NS,outcome="success"}`,
		`controller_reconciliation_total{controller="beskar7machine",NS,outcome="requeue"}`,
		`controller_reconciliation_duration_seconds_count{controller="beskar7cluster",NS,outcome="success"}`,
		`controller_physicalhost_power_operations_total{NS,operation="On",outcome="success"} 1`,
		`controller_physicalhost_redfish_connections_total{error_type="RedfishConnectionFailed",NS,outcome="error"} 1`,
		`controller_beskar7machine_provisioning_duration_seconds_count{NS,outcome="success"} 1`,
		`controller_phase_duration_seconds_count{NS,outcome="success",phase="boot"} 1`,
		`controller_phase_duration_seconds_count{NS,outcome="success",phase="inspection"} 1`,
		`controller_phase_duration_seconds_count{NS,outcome="success",phase="deployment"} 1`,
		`controller_target_image_digest_resolutions_total{NS,outcome="error"}`,
		`controller_target_image_digest_resolution_duration_seconds_count{NS,outcome="error"}`,
		`host_claim_attempts_total{conflict_reason="none",NS,outcome="success"} 1`,
		`host_claim_attempts_total{conflict_reason="none",NS,outcome="no_hosts"}`,
		`host_claim_duration_seconds_count{NS,outcome="success"} 1`,
	)

	n.remove()
	s.delete(cluster)
	s.awaitGone(cluster)
	v.awaitState(available)
	s.awaitSamples(
		`controller_phase_duration_seconds_count{NS,outcome="success",phase="release"} 1`,
		"controller_physicalhost_availability{NS} 0.5\n",
		`controller_beskar7machine_states_total{NS,phase="Provisioned"} 0`,
	)
	s.eventually(func(c *assert.CollectT) {
		assert.False(c, strings.Contains(s.scrape(), fmt.Sprintf(`{cluster="c",namespace=%q}`, s.namespace)), "a gauge outlives its cluster")
	})

	failing := s.addNode("failing")
	require.NoError(t, v.deploy().Failed(t.Context(), wire.Failure{Reason: "no disk"}))
	failing.awaitFailure(infrav1.DeploymentFailedReason)
	s.awaitSamples(
		`controller_beskar7machine_provisioning_duration_seconds_count{NS,outcome="error"} 1`,
		`controller_phase_duration_seconds_count{NS,outcome="error",phase="deployment"} 1`,
	)
}
