package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/state"
)

// askTimeout is longer than the lab lets any change take.
const askTimeout = 5 * time.Minute

// Lab is a running lab, as scenarios use it.
type Lab struct {
	handle
	kube client.Client
	send func(ctx context.Context, request control.Request, result any) error
	lock *os.File

	// events are all that the lab's journal had at the last look.
	mu     sync.Mutex
	events []journal.Event
}

// handle is the part of lab.Lab that scenarios need.
type handle interface {
	Status(context.Context) (lab.Status, error)
	Manifest(context.Context, lab.Machine) ([]byte, error)
	Exec(context.Context, lab.Command) (int, error)
}

// Open takes a lab for one run, until Close. Two runs would heal each other's faults.
func Open(ctx context.Context, l *lab.Lab) (*Lab, error) {
	config, err := l.RESTConfig(ctx)
	if err != nil {
		return nil, err
	}
	kube, err := deploy.NewClient(config)
	if err != nil {
		return nil, err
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
	return &Lab{handle: l, kube: kube, send: send, lock: lock}, nil
}

// Close lets another run take the lab.
func (l *Lab) Close() error { return l.lock.Close() }

// ask sees a change through even if ctx ends, so that the clean-up comes after it.
func (l *Lab) ask(ctx context.Context, request control.Request, result any) error {
	if request.Op.Changes() {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, askTimeout, errors.New("the lab does not answer; end it with b7lab down"))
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
