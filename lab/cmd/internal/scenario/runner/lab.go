package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

var errSilent = errors.New("the lab does not answer")

// isLost reports whether there is no use in asking the lab again.
func isLost(err error) bool {
	return errors.Is(err, errSilent) || errors.Is(err, control.ErrNoAnswer) || errors.Is(err, lab.ErrNotRunning)
}

// Lab is a running lab, as scenarios use it.
type Lab struct {
	handle
	// kube is for mgmt, and target for the second cluster of a lab that has one.
	kube, target client.Client
	send         func(ctx context.Context, request control.Request, result any) error
	lock         *os.File

	// events are all that the lab's journal had at the last look.
	mu     sync.Mutex
	events []journal.Event
}

// handle is the part of lab.Lab that scenarios need.
type handle interface {
	Name() string
	Status(context.Context) (lab.Status, error)
	Manifest(context.Context, lab.Machine) ([]byte, error)
	Exec(context.Context, lab.Command) (int, error)
}

// Open takes a lab for one run, until Close. Two runs would heal each other's faults.
func Open(ctx context.Context, l *lab.Lab) (*Lab, error) {
	status, err := l.Status(ctx)
	if err != nil {
		return nil, err
	}
	kube := map[string]client.Client{}
	for _, cluster := range append(status.Clusters, lab.MgmtCluster) { // A lab that an older b7lab started lists none.
		config, err := l.RESTConfigFor(ctx, cluster)
		if err != nil {
			return nil, err
		}
		if kube[cluster], err = deploy.NewClient(config); err != nil {
			return nil, err
		}
	}
	paths, err := state.For(l.Name())
	if err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(paths.RunLock(), os.O_RDONLY|os.O_CREATE, fs.FileMode(0o644))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = fmt.Errorf("the lab %q is running scenarios already; wait for that, or name several scenarios in one b7lab run", l.Name())
		}
		return nil, err
	}
	send := func(ctx context.Context, request control.Request, result any) error {
		return control.Call{Request: request}.Do(ctx, paths.Socket(), result)
	}
	return &Lab{handle: l, kube: kube[lab.MgmtCluster], target: kube[lab.TargetCluster], send: send, lock: lock}, nil
}

// Close lets another run take the lab.
func (l *Lab) Close() error { return l.lock.Close() }

// command spells a b7lab command as a remedy, so that it reaches no other lab.
func (l *Lab) command(args string) string { return state.Command(l.Name(), args) }

// kubectl does the same for kubectl, which on its own might reach any cluster.
func (l *Lab) kubectl(args ...string) string {
	return l.command("exec -- kubectl " + strings.Join(args, " "))
}

// moveBack does the same for a move from the target to mgmt.
func (l *Lab) moveBack() string {
	return l.command("exec -- sh -c '" + moveCommand(lab.TargetCluster, lab.MgmtCluster) + "'")
}

// ask sees a change through even if ctx ends, so that the clean-up comes after it.
func (l *Lab) ask(ctx context.Context, request control.Request, result any) error {
	if request.Op.Changes() {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, request.Op.Timeout(), fmt.Errorf("%w; end it with: %s", errSilent, l.command("down")))
	defer cancel()
	return l.send(ctx, request, result)
}

// history returns the lab's events up to now, or with an error up to the last
// look. The caller must not change them.
func (l *Lab) history(ctx context.Context) ([]journal.Event, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		request := control.Request{Op: control.Events}
		if len(l.events) > 0 {
			request.After = l.events[len(l.events)-1].Seq
		}
		var page []journal.Event
		err := l.ask(ctx, request, &page)
		if l.events = append(l.events, page...); err != nil || len(page) < control.EventPage {
			return l.events, err
		}
	}
}

// seen returns the history up to the last look.
func (l *Lab) seen() []journal.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.events
}
