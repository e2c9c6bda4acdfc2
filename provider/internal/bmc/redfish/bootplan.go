package redfish

import (
	"context"
	"fmt"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// BootPlan is how a host's server is given the inspector. The zero plan is PXE.
type BootPlan struct {
	// MediumFile is the file name of the host's own medium.
	MediumFile string
	OverHTTP   bool
	// Mode is empty for the server's own.
	Mode infrav1.BootMode
}

// PlanOf returns the plan that a host's spec asks for.
func PlanOf(host *infrav1.PhysicalHost) BootPlan {
	plan := BootPlan{Mode: host.Spec.BootMode}
	if host.UsesMedia() {
		plan.MediumFile, plan.OverHTTP = wire.MediaFile(host.Namespace, host.Name), host.Spec.VirtualMedia.Transport == infrav1.MediaOverHTTP
	}
	return plan
}

// BootProblem is why a server whose BMC answers cannot be booted. The zero value is no problem.
type BootProblem struct {
	// Reason is a reason of the RedfishConnectionReady condition.
	Reason, Message string
	// Unnamed means that the BMC does not say which medium is in the way.
	Unnamed bool
}

// Err returns the problem as an *Error, or nil.
func (p BootProblem) Err() error {
	if p.Message == "" {
		return nil
	}
	return &Error{Reason: p.Reason, Message: p.Message}
}

// CheckBoot says what keeps the server from booting by a plan, and writes nothing. Call it
// first, because a boot begins by cutting the power. A problem that an operator may
// waive, a foreign medium or Secure Boot, is returned only if there is no other.
func (c *Client) CheckBoot(ctx context.Context, plan BootPlan) (BootProblem, error) {
	system, err := c.system(ctx)
	if err != nil {
		return BootProblem{}, err
	}
	_, problem, err := c.assessBoot(ctx, system, plan)
	return problem, err
}

func (c *Client) assessBoot(ctx context.Context, system *computerSystem, plan BootPlan) (secureBoot *bool, problem BootProblem, err error) {
	if secureBoot, err = c.secureBoot(ctx, system); err != nil {
		return nil, problem, err
	}
	if problem = c.modeProblem(system, plan.Mode, secureBoot); problem.Reason != "" {
		return secureBoot, problem, nil
	}
	targets := networkTargets
	if plan.MediumFile != "" {
		targets = mediaTargets
		if problem, err = c.mediaProblem(ctx, system, plan); err != nil || problem.Reason != "" && problem.Reason != infrav1.VirtualMediaInUseReason {
			return secureBoot, problem, err
		}
	} else if secureBoot != nil && *secureBoot {
		problem = BootProblem{Reason: infrav1.SecureBootNeedsVirtualMediaReason, Message: fmt.Sprintf(
			"The server has Secure Boot on, so its firmware would refuse iPXE. Set spec.bootMethod to VirtualMedia, or turn Secure Boot off. "+
				"If the firmware trusts your own network loader, give the host the annotation %s=true", infrav1.SignedNetworkBootAnnotation)}
	}
	why, err := c.overrideAndPowerProblem(ctx, system, targets)
	if why != "" {
		problem = BootProblem{Reason: infrav1.RedfishQueryFailedReason, Message: why}
	}
	return secureBoot, problem, err
}
