package placement

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

const (
	// patience is how long a release is expected to end by itself. To give up on a zone at once
	// would leave a control plane unbalanced for good.
	patience = 10 * time.Minute
	// bmcPatience is as long as a BMC takes to restart. One that is gone for longer must not hold up a rollout.
	bmcPatience = 3 * time.Minute
)

// Sound reports whether a free host can be claimed, or will be with nobody's help.
// Of a claimed host, it reports whether that would be so after its release.
func Sound(host *infrav1.PhysicalHost) bool {
	conditions, claimed := host.Status.Conditions, host.Spec.ConsumerRef != nil
	connection, job := meta.FindStatusCondition(conditions, infrav1.RedfishConnectionReadyCondition), ownership.JobOf(host)
	switch {
	case host.Spec.Maintenance, !host.DeletionTimestamp.IsZero(), annotations.HasPaused(host), job.Failed(), run.NameTooLong(host) != "",
		meta.IsStatusConditionFalse(conditions, infrav1.ServerIdentifiedCondition), meta.IsStatusConditionFalse(conditions, infrav1.NetworkDataReadyCondition):
		return false
	case connection != nil && connection.Status == metav1.ConditionFalse:
		return (claimed || job != nil || ownership.Owed(host) != nil) && recent(connection, bmcPatience)
	case claimed:
		return true
	case job != nil:
		// Until it has started, a job may wait for ever, for consent or for an inspector.
		return job.Running() || job.Cleaning != "" && recent(meta.FindStatusCondition(conditions, infrav1.HostCleanedCondition), patience)
	case connection != nil && connection.ObservedGeneration != host.Generation:
		// The status has yet to show the release.
		return true
	}
	return !lifecycle.InError(&host.Status) && run.WhyUnclaimable(host) != ownership.NotGivenUp
}

// recent is also true of a condition that has yet to be set.
func recent(condition *metav1.Condition, limit time.Duration) bool {
	return condition == nil || time.Since(condition.LastTransitionTime.Time) < limit
}
