// Package labclient is how scenarios reach a running lab: its daemon, its journal
// and its clusters.
package labclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

var errNotResponding = errors.New("the lab does not answer")

// IsLost reports whether the lab has stopped or hangs, so that asking it again is useless.
func IsLost(err error) bool {
	return errors.Is(err, errNotResponding) || errors.Is(err, control.ErrNoAnswer) || errors.Is(err, lab.ErrNotRunning)
}

// Client is shared by the scenarios that run at the same time.
type Client struct {
	Lab
	// Kube is for mgmt, unless a scenario has moved everything away. Target is for the second cluster, and nil if there is none.
	Kube, Target client.Client
	// Send makes one request to the daemon. Steps use Ask, which adds a timeout.
	Send func(ctx context.Context, request control.Request, result any) error
	// Dial connects to an address on the provisioning network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu sync.Mutex
	// events caches the lab's journal.
	events []journal.Event
}

// Lab is the part of lab.Lab that scenarios need.
type Lab interface {
	Name() string
	Status(context.Context) (lab.Status, error)
	Manifest(context.Context, lab.Machine) ([]byte, error)
	ClusterManifest(context.Context, lab.Cluster) ([]byte, error)
	Exec(context.Context, lab.Command) (int, error)
}

// New connects to a running lab, whose daemon listens on socket.
func New(ctx context.Context, l *lab.Lab, socket string) (*Client, error) {
	status, err := l.Status(ctx)
	if err != nil {
		return nil, err
	}
	kube := map[string]client.Client{}
	for _, cluster := range status.Clusters {
		config, err := l.RESTConfigFor(ctx, cluster)
		if err != nil {
			return nil, err
		}
		if kube[cluster], err = deploy.NewClient(config); err != nil {
			return nil, err
		}
	}
	same, err := pin(l, socket)
	if err != nil {
		return nil, err
	}
	return &Client{Lab: same, Kube: kube[lab.MgmtCluster], Target: kube[lab.TargetCluster], Send: same.send, Dial: same.dial}, nil
}

// Named returns the metadata of an object in the namespace that scenarios use.
func Named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// Command returns a b7lab command line for a message. It selects this lab.
func (l *Client) Command(args string) string { return state.Command(l.Name(), args) }

// Kubectl is Command for kubectl, which on its own might reach any cluster.
func (l *Client) Kubectl(args ...string) string {
	return l.Command("exec -- kubectl " + strings.Join(args, " "))
}

// Ask sends a request to the daemon. One that changes the lab is completed even if
// ctx ends, so that it cannot take effect after the clean-up.
func (l *Client) Ask(ctx context.Context, request control.Request, result any) error {
	if request.Op.Changes() {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, request.Op.Timeout(), fmt.Errorf("%w; end it with: %s", errNotResponding, l.Command("down")))
	defer cancel()
	return l.Send(ctx, request, result)
}

// History returns the lab's events up to now or, with an error, the cached ones.
// The caller must not change them.
func (l *Client) History(ctx context.Context) ([]journal.Event, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		request := control.Request{Op: control.Events}
		if len(l.events) > 0 {
			request.After = l.events[len(l.events)-1].Seq
		}
		var page []journal.Event
		err := l.Ask(ctx, request, &page)
		if l.events = append(l.events, page...); err != nil || len(page) < control.EventPage {
			return l.events, err
		}
	}
}

// CachedHistory returns what History returned last, without asking the lab.
func (l *Client) CachedHistory() []journal.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.events
}

const (
	// PollInterval is the pause between two tries of Await.
	PollInterval = 250 * time.Millisecond
	// ClusterTimeout is long enough for a cluster to recover from a fault, and for
	// a release, which can take two minutes.
	ClusterTimeout = 3 * time.Minute
)

// Await calls try until it returns nil or a permanent error, or the timeout has
// passed, and returns try's last error. With a timeout of zero it tries once.
func Await(ctx context.Context, timeout time.Duration, try func() error) error {
	return AwaitEvery(ctx, PollInterval, timeout, try)
}

// AwaitEvery is Await with another pause between tries.
func AwaitEvery(ctx context.Context, interval, timeout time.Duration, try func() error) (err error) {
	const immediate, sliding = true, true
	// The timeout is not put on ctx, so that the last try comes after it and runs to its end.
	deadline := time.Now().Add(timeout)
	// Until fails only when ctx ends, which is handled below.
	_ = wait.Backoff{Duration: interval}.DelayFunc().Until(ctx, immediate, sliding, func(context.Context) (bool, error) {
		err = try()
		return err == nil || IsPermanent(err) || !time.Now().Before(deadline), nil
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that waiting cannot fix.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err ends an Await.
func IsPermanent(err error) bool { return errors.As(err, &permanentError{}) || IsLost(err) }

// TryEach calls do for each item and joins the errors. It stops early only if the
// lab is lost, since each further request would wait for its timeout.
func TryEach[T any](items []T, do func(T) error) error {
	var errs []error
	for _, item := range items {
		err := do(item)
		if errs = append(errs, err); IsLost(err) {
			break
		}
	}
	return errors.Join(errs...)
}
