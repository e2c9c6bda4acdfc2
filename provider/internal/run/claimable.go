package run

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// InMaintenance follows the name of a host that is.
const InMaintenance = "is in maintenance; remove its spec.maintenance to have it claimed"

// WhyUnclaimable says why a free host cannot be claimed, as far as the host alone shows.
// The text follows the host's name.
func WhyUnclaimable(host *infrav1.PhysicalHost) string {
	connection := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
	identified := meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition)
	power, job := host.Status.ObservedPowerState, ownership.JobOf(host)
	switch {
	case !host.DeletionTimestamp.IsZero():
		return "is being deleted"
	case annotations.HasPaused(host):
		return "is paused; remove its annotation " + clusterv1.PausedAnnotation
	case host.Spec.Maintenance:
		return InMaintenance
	// A host that is released while its BMC is down is Available for a moment, on its way to Error.
	case meta.IsStatusConditionFalse(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition):
		return fmt.Sprintf("has the BMC fault %s; see its condition %s", connection.Reason, connection.Type)
	case identified != nil:
		return fmt.Sprintf("has the fault %s; see its condition %s", identified.Reason, identified.Type)
	case job.Failed():
		return "could not be erased; see its condition " + infrav1.HostCleanedCondition
	case job != nil && job.Cleaning != "":
		return "is being erased"
	case job != nil:
		return "is being inspected"
	// The status may describe the server of an earlier address, which would be pinned.
	case !lifecycle.Claimable(&host.Status), connection != nil && connection.ObservedGeneration != host.Generation:
		return "is not Available yet"
	case network.Unready(host) != nil:
		return fmt.Sprintf("lacks its network data (%s); see its condition %s", network.Unready(host).Reason, infrav1.NetworkDataReadyCondition)
	case ownership.Owed(host) != nil:
		return "is still being powered off after its last machine"
	case power != "" && power != "Off" && !ownership.GivenUp(host, ownership.Observed(host), nil):
		return ownership.NotGivenUp
	}
	return NameTooLong(host)
}

// NameTooLong says so if the objects that are named for a host could not be stored.
func NameTooLong(host *infrav1.PhysicalHost) string {
	const longest = validation.DNS1123SubdomainMaxLength - max(len(token.SecretSuffix), len(infrav1.InspectionResultSuffix))
	if len(host.Name) <= longest {
		return ""
	}
	return fmt.Sprintf("needs a name of at most %d characters", longest)
}
