package ownership

import (
	"context"
	"fmt"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// CheckReport returns a condition's reason and message if a report is from another server
// than the one that is meant, or shows that server to be in use elsewhere or in the wrong boot mode.
func (f Fleet) CheckReport(ctx context.Context, host *infrav1.PhysicalHost, meant identity.Identity, report wire.Report) (*lifecycle.Condition, error) {
	peers, err := f.Peers(ctx, host)
	if err != nil {
		return nil, err
	}
	// The status is of the server that is meant, and has the parts that it has now.
	expected, reported := Observed(host).Complete(meant), identity.FromReport(report)
	// What looks like a duplicate may be the next node of a blade, whose BMC lists no MAC as yet.
	fromDuplicate := peers.HasDuplicates() && identity.SameBoard(expected, reported) && identity.Distinct(expected, reported)
	if fromDuplicate || identity.FromOtherServer(expected, reported, identity.MAC(host.Spec.BootMACAddress), peers.Shared) {
		return &lifecycle.Condition{Reason: infrav1.InspectionFailedReason, Message: fmt.Sprintf(
			"The report for host %s came from another server: the BMC has %s; the report has %s. Check the host's BMC address and boot MAC",
			host.Name, expected, reported)}, nil
	}

	// A BMC that says little of a server that is off may have hidden a duplicate until now.
	if peers, err = f.peers(ctx, host, withObserved(expected.Complete(reported), Observed(host)), nil); err != nil {
		return nil, err
	}
	if conflict := peers.InUse(); conflict != nil {
		return &lifecycle.Condition{Reason: conflict.Reason, Message: conflict.Error()}, nil
	}
	return checkBootMode(host, report), nil
}
