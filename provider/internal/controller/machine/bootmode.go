package machine

import (
	"context"
	"errors"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// keepBootMode ends the pass until the BMC will start the OS in the host's mode. That comes
// before the image is written, because the inspector restarts the server as soon as it has done.
func (p *pass) keepBootMode(ctx context.Context) error {
	mode := p.host.Spec.BootMode
	if mode == "" {
		return nil
	}
	done, err := p.do(ctx, "keep-boot-mode/"+string(mode), (*run.Run).MayValidate, func(_ command, ctx context.Context, server *redfish.Client) error {
		return server.KeepBootMode(ctx, mode)
	})
	if failure, ok := errors.AsType[*redfish.Error](err); ok {
		return p.waitForBMC(failure.Message)
	}
	if conflict, ok := errors.AsType[*ownership.Conflict](err); ok {
		return p.waitForConflict(conflict)
	}
	switch {
	case errors.Is(err, redfish.ErrModeNotKept):
		p.status.FailureCause = infrav1.CauseHost
		return p.fail(infrav1.BootModeUnavailableReason,
			"Nothing was written on host %s: spec.bootMode is %s, but %v. Choose that mode in the server's firmware", p.host.Name, mode, err)
	case err == nil && !done:
		p.keepConflict()
		return requeue(poll)
	}
	return err
}
