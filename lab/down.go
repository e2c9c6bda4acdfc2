package lab

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// How long a lab may take to answer, and then to end, before it is ended by force.
const (
	downAnswerTimeout = 15 * time.Second
	downTimeout       = time.Minute
)

// Down ends the lab, with its cluster and its servers' disks. Only the logs stay.
// It needs sudo only if the lab's supervisor has died or hangs.
func (l *Lab) Down(ctx context.Context) error {
	return l.down(ctx, progress.To(l.progress))
}

func (l *Lab) down(ctx context.Context, report progress.Reporter) error {
	presence, err := l.paths.Presence()
	if err != nil {
		return err
	}
	if presence == state.Absent {
		report.Note(fmt.Sprintf("The lab %q is not running.", l.Name()))
		return nil
	}
	if presence == state.Running {
		err := report.Step(ctx, fmt.Sprintf("Stopping the lab %q", l.Name()), func() error { return l.askToEnd(ctx) })
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	began := time.Now()
	if err := supervisor.ForceDown(ctx, l.bin, l.Name(), report); err != nil {
		return err
	}
	// Not a Step, whose spinner would overwrite sudo's prompt.
	report(progress.Event{Kind: progress.Done, Text: fmt.Sprintf("Removing what was left of the lab %q", l.Name()), Took: time.Since(began)})
	return nil
}

func (l *Lab) askToEnd(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, downTimeout)
	defer cancel()
	asking, cancel := context.WithTimeout(ctx, downAnswerTimeout)
	defer cancel()
	// No answer is fine: the lab may be ending already.
	err := control.Call{Request: control.Request{Op: control.Down}}.Do(asking, l.paths.Socket(), nil)
	if err != nil && !errors.Is(err, control.ErrNoAnswer) {
		return err
	}
	// The supervisor deletes its record before it exits, so keep the last one that was read.
	var last state.Process
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		if processes, err := l.paths.LoadProcesses(); err == nil && processes.Supervisor.PID != 0 {
			last = processes.Supervisor
		}
		presence, err := l.paths.Presence()
		if err == nil && presence == state.Abandoned {
			err = errors.New("the supervisor left files behind")
		}
		return presence == state.Absent, err
	})
	if err != nil {
		return err
	}
	return last.Wait(ctx)
}
