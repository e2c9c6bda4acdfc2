package machine

import (
	"context"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// refusePool keeps a machine that the original Beskar7 has stored with a poolRef
// from taking a host of its own namespace in the pool's place.
func (p *pass) refusePool(context.Context) error {
	if p.machine.Spec.PoolRef == nil || p.host != nil {
		return nil
	}
	p.status.Phase = infrav1.PhasePending
	p.notAssociated(infrav1.NoMatchingPhysicalHostReason, "Host pools are not supported. Remove spec.poolRef, and choose hosts with spec.hostSelector")
	return untilChanged
}
