package redfish

import (
	"context"
	"errors"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// These bound a BMC that answers each request just in time.
const (
	probeTimeout   = 3 * time.Minute
	commandTimeout = 10 * time.Minute
)

// execute runs cmd, or a probe if cmd is nil, and applies the credential policy
// each time. Every error of a probe is an *Error, unless ctx has ended.
//
// needsProbe means that the last observation may be stale: a reset was sent, the
// command stopped halfway or says so itself, or its guard saw a different server.
func (w *worker) execute(ctx context.Context, conn infrav1.RedfishConnection, cache *hostCache, cmd *Command) (system System, needsProbe bool, err error) {
	limit := probeTimeout
	if cmd != nil {
		limit = commandTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	grant, err := access.Authorize(ctx, w.pool.secrets, w.host.Namespace, conn)
	if denied, ok := errors.AsType[*access.Error](err); ok {
		return System{}, false, &Error{Reason: denied.Reason, Message: denied.Message, secretUnreadable: denied.Unreadable}
	}
	origin := access.Origin(grant.Address())

	wrote := false
	c, err := newClient(ctx, grant, w.pool.route, func(ctx context.Context) (context.Context, func(), error) {
		release, err := w.pool.writes.Acquire(ctx, origin)
		if err != nil {
			return nil, nil, err
		}
		if err := errors.Join(cmd.Allowed(ctx), ctx.Err()); err != nil {
			release()
			return nil, nil, err
		}
		wrote = true
		// An interrupted command still waits for the answer to its write.
		// Otherwise a power-on could land after the power-off that replaced it.
		return w.pool.ctx, release, nil
	})
	if err != nil {
		return System{}, false, connectionFailed("The address %s cannot be used. Correct it", origin)
	}
	defer c.close()
	c.session = w.pool.sessions.user(w.pool.ctx, grant, w.pool.route)
	// A host that is deleted or paused sends nothing more. A manager that stops still logs out.
	defer func() { c.session.leave(w.ctx.Err() == nil || w.pool.ctx.Err() != nil) }()
	c.cache = cache
	c.sentReset = func(resetType string, err error) {
		needsProbe = true
		metrics.PowerOperation(w.host.Namespace, resetType, err)
	}

	if cmd != nil {
		c.guard = func(ctx context.Context, server *Client, writing bool) error {
			err := cmd.Guard(ctx, server, writing)
			if _, fault := errors.AsType[*Error](err); err != nil && !fault {
				needsProbe = true
			}
			return err
		}
		if err = c.guard(ctx, c, false); err == nil {
			err = cmd.Run(ctx, c)
			needsProbe = needsProbe || cmd.ThenProbe
		}
	} else {
		system, err = c.probe(ctx)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = unreachable(origin, ctx.Err())
	}
	return system, needsProbe || wrote && err != nil, err
}
