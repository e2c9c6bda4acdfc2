package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/inventory"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/workload"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	nodeKubeconfig = movedCluster + ".kubeconfig"
	// The timeout is long enough for an emulated CPU, and shorter than a reboot.
	nodePollInterval, nodeRequestTimeout = 2 * time.Second, 30 * time.Second
)

// nodeWatch keeps asking a workload cluster's API server for a Node.
type nodeWatch struct {
	get  func(context.Context) (corev1.Node, error)
	stop func()

	mu sync.Mutex
	// bootID is from the first answer, and last is the Node in the latest one.
	bootID         string
	last           corev1.Node
	asked, answers int
	// err is the first sign that the node was disturbed.
	err error
}

// watchNode returns once the Node is Ready. Only a process in the lab's network can
// reach its API server, so that is asked through kubectl proxy.
func (m *move) watchNode(ctx context.Context) (*nodeWatch, error) {
	log, err := os.Create(filepath.Join(m.env.Dir, "proxy.log"))
	if err != nil {
		return nil, err
	}
	const socket = "api.sock"
	watchCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		defer log.Close()
		args := []string{"kubectl", "--kubeconfig", nodeKubeconfig, "proxy", "--unix-socket", socket}
		// If it ends too soon, the requests fail.
		_, _ = m.lab.Exec(watchCtx, lab.Command{Args: args, Dir: m.env.Dir, Stdin: log, Stdout: log, Stderr: log})
	})
	w := &nodeWatch{get: nodeGetter(filepath.Join(m.env.Dir, socket), m.host), stop: func() { cancel(); running.Wait() }}
	err = labclient.AwaitEvery(ctx, nodePollInterval, nodeTimeout, func() error {
		node, err := w.get(ctx)
		if err == nil && !workload.IsReady(node) {
			err = fmt.Errorf("the Node %s is not Ready", m.host)
		}
		w.bootID = node.Status.NodeInfo.BootID
		return err
	})
	if err != nil {
		w.stop()
		return nil, err
	}
	running.Go(func() { wait.UntilWithContext(watchCtx, w.poll, nodePollInterval) })
	return w, nil
}

func nodeGetter(socket, name string) func(context.Context) (corev1.Node, error) {
	c := &http.Client{Timeout: nodeRequestTimeout, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	return func(ctx context.Context) (node corev1.Node, err error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/api/v1/nodes/"+name, nil)
		if err != nil {
			return node, err
		}
		response, err := c.Do(request)
		if err != nil {
			return node, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return node, fmt.Errorf("asking for the Node %s gave %s", name, response.Status)
		}
		err = json.NewDecoder(io.LimitReader(response.Body, 4<<20)).Decode(&node)
		return node, err
	}
}

func (w *nodeWatch) poll(ctx context.Context) {
	node, err := w.get(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked++; err == nil {
		w.answers, w.last = w.answers+1, node
	}
	switch id := node.Status.NodeInfo.BootID; {
	case w.err != nil:
	case err != nil:
		w.err = fmt.Errorf("its API server did not answer: %w", err)
	case id != w.bootID:
		w.err = fmt.Errorf("its boot ID has changed from %s to %s", w.bootID, id)
	case !workload.IsReady(node):
		w.err = errors.New("its Node was not Ready")
	}
}

// rows polls once more, and sums up what it has seen.
func (w *nodeWatch) rows(ctx context.Context) ([]inventory.Row, error) {
	w.poll(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	id, _, _ := strings.Cut(w.last.Status.NodeInfo.BootID, "-")
	return []inventory.Row{
		{Name: "Node Ready", Value: strconv.FormatBool(workload.IsReady(w.last))},
		{Name: "Node boot ID", Value: id},
		{Name: "API server answers", Value: fmt.Sprintf("%d of %d", w.answers, w.asked)},
	}, w.err
}

// disturbances counts what the lab has seen done to a server, and names the first.
func disturbances(events []journal.Event, host string) (rows []inventory.Row, first error) {
	for _, kind := range []struct {
		name string
		is   func(journal.Event) bool
	}{
		{"resets", func(e journal.Event) bool { return e.Kind == journal.Power }},
		{"BMC writes", func(e journal.Event) bool { return e.Kind == journal.BMC && e.Value != http.MethodGet }},
		{"downloads", func(e journal.Event) bool {
			return e.Kind == journal.Netboot || e.Kind == journal.MediaBoot || e.Kind == journal.Download
		}},
	} {
		count := 0
		for _, event := range events {
			if event.Host == host && kind.is(event) {
				if count++; first == nil {
					first = fmt.Errorf("the lab has seen: %s", event.Text)
				}
			}
		}
		rows = append(rows, inventory.Row{Name: host + " " + kind.name, Value: strconv.Itoa(count)})
	}
	return rows, first
}

// addColumn extends the table, and fails if the node was disturbed.
func (m *move) addColumn(ctx context.Context, title string, now inventory.Inventory) error {
	node, nodeErr := m.node.rows(ctx)
	history, err := m.lab.History(ctx)
	if err != nil {
		return err
	}
	server, disturbed := disturbances(history[m.since:], m.host)
	m.columns = append(m.columns, inventory.Column{Title: title, Rows: slices.Concat(now.Rows(), node, server)})
	m.result.Table = inventory.Table(m.columns)
	if len(m.columns) > 2 {
		m.result.Table += m.spare + " has a new report after the first move, since " + lab.TargetCluster + " provisioned it.\n"
	}
	if err := errors.Join(disturbed, nodeErr); err != nil {
		return labclient.Permanent(fmt.Errorf("%s was not left alone: %w", m.host, err))
	}
	return nil
}
