package plugin

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/placement"
)

// health is a host in one word. A free one can be claimed, and a broken one needs a person.
type health string

const (
	free   health = "free"
	busy   health = "busy"
	broken health = "broken"
	// inMaintenance wins over the others: somebody knows about the host.
	inMaintenance health = "maintenance"
)

// machines are nil for a user who may not list them.
type machines map[client.ObjectKey]*infrav1.Beskar7Machine

func (c cluster) machines(ctx context.Context) (machines, error) {
	all := machines{}
	for next := ""; ; {
		var page infrav1.Beskar7MachineList
		if err := c.List(ctx, &page, client.InNamespace(c.namespace), client.Limit(pageSize), client.Continue(next)); apierrors.IsForbidden(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for i := range page.Items {
			all[client.ObjectKeyFromObject(&page.Items[i])] = &page.Items[i]
		}
		if next = page.Continue; next == "" {
			return all, nil
		}
	}
}

// faults are the conditions of a host that need a person when they are False.
var faults = []string{infrav1.RedfishConnectionReadyCondition, infrav1.ServerIdentifiedCondition, infrav1.NetworkDataReadyCondition}

// assess says how a host is, and why.
func assess(host *infrav1.PhysicalHost, all machines) (health, string) {
	if host.Spec.Maintenance {
		otherwise := *host
		otherwise.Spec.Maintenance = false
		_, why := assess(&otherwise, all)
		return inMaintenance, why
	}
	if lifecycle.InError(&host.Status) && !lifecycle.InBMCError(&host.Status) {
		return broken, host.Status.ErrorMessage
	}
	for _, fault := range faults {
		if why := whyFalse(host.Status.Conditions, fault); why != "" {
			return broken, why
		}
	}
	if host.Spec.ConsumerRef != nil {
		return assessClaimed(host, all)
	}
	why, job := run.WhyUnclaimable(host), ownership.JobOf(host)
	switch reserved := placement.Reserved(host).Bars(host, nil, placement.Group{}); {
	case why == "" && reserved != "":
		return busy, "It " + reserved
	case why == "" && host.Annotations[infrav1.LastRunFailedAnnotation] != "":
		return free, "It is claimed last, after " + host.Annotations[infrav1.LastRunFailedAnnotation]
	case why == "":
		return free, whyFalse(host.Status.Conditions, infrav1.HostCleanedCondition)
	case annotations.HasPaused(host), !host.DeletionTimestamp.IsZero():
	case job != nil && job.Cleaning != "":
		return busy, cmp.Or(whyFalse(host.Status.Conditions, infrav1.HostCleanedCondition), "It "+why)
	case job != nil:
		return busy, cmp.Or(whyFalse(host.Status.Conditions, infrav1.HostInspectedCondition), "It "+why)
	case lifecycle.Claimable(&host.Status) && ownership.Owed(host) == nil && isCurrent(host):
		return broken, "It " + why
	}
	return busy, "It " + why
}

// isCurrent reports whether the status is that of the host's present spec.
func isCurrent(host *infrav1.PhysicalHost) bool {
	connection := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition)
	return connection == nil || connection.ObservedGeneration == host.Generation
}

func assessClaimed(host *infrav1.PhysicalHost, all machines) (health, string) {
	name := host.ConsumerName()
	machine := all[client.ObjectKey{Namespace: host.Namespace, Name: name}]
	switch {
	case all == nil, name == "":
		return busy, ""
	case machine == nil:
		return broken, "It " + lifecycle.Orphaned(name)
	case !machine.DeletionTimestamp.IsZero():
		return busy, "It is being released"
	case machine.Status.Phase == infrav1.PhaseFailed:
		return broken, cmp.Or(whyFalse(machine.Status.Conditions, infrav1.InfrastructureReadyCondition), "Its machine has failed")
	}
	return busy, cmp.Or(whyFalse(machine.Status.Conditions, infrav1.BootstrapDataReadyCondition), whyFalse(machine.Status.Conditions, infrav1.InfrastructureReadyCondition))
}

// whyFalse is empty unless the condition is False.
func whyFalse(conditions []metav1.Condition, name string) string {
	c := meta.FindStatusCondition(conditions, name)
	switch {
	case c == nil || c.Status != metav1.ConditionFalse:
		return ""
	case c.Message == "":
		return c.Reason
	}
	return fmt.Sprintf("%s: %s", c.Reason, c.Message)
}
