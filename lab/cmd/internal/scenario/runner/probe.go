package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// probeInterval gives a probe time to end, since the next request would cancel it.
const probeInterval = 10 * time.Second

// checkClaimable names the first of some Available hosts that the provider would not claim,
// because it last saw the server running or took it for another. It asks for a probe, as
// the next regular one is minutes away, and records the time in probed.
func (r *run) checkClaimable(ctx context.Context, hosts []lab.Host, probed map[string]time.Time) (name string, first error) {
	var list infrav1.PhysicalHostList
	if err := r.lab.Kube.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault)); err != nil {
		return "", err
	}
	power := map[string]string{}
	for _, host := range hosts {
		power[host.Name] = host.Power
	}
	for _, host := range list.Items {
		var why string
		switch identified := meta.FindStatusCondition(host.Status.Conditions, infrav1.ServerIdentifiedCondition); {
		case power[host.Name] == "":
			continue
		case identified != nil:
			why = identified.Reason
		case power[host.Name] == journal.Off && !slices.Contains([]string{"", journal.Off}, host.Status.ObservedPowerState) &&
			!metav1.HasAnnotation(host.ObjectMeta, infrav1.ReleasedAnnotation):
			why = "the provider has not seen that it is off"
		default:
			continue
		}
		if time.Since(probed[host.Name]) >= probeInterval {
			probed[host.Name] = time.Now()
			if err := (deploy.Target{Client: r.lab.Kube}).Probe(ctx, host.Name); err != nil {
				return host.Name, err
			}
		}
		if first == nil {
			name, first = host.Name, fmt.Errorf("%s cannot be claimed: %s; see: %s", host.Name, why, r.lab.Kubectl("describe physicalhost", host.Name))
		}
	}
	return name, first
}
