// Package daemon is the inside of a lab: it starts the parts, and answers the
// control socket. It runs as root in the lab's namespaces. It never stops a part,
// because when it returns the kernel ends them all.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/monitor"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

// firstUpTimeout ends a lab whose user went away between starting the supervisor
// and asking for the parts.
const firstUpTimeout = time.Minute

type daemon struct {
	paths       state.Paths
	spec        state.Spec
	description control.Description
	// ctx lasts as long as the lab. stop ends both.
	ctx     context.Context
	stop    context.CancelFunc
	monitor *monitor.Monitor
	faults  *fault.Injector

	upRequested atomic.Bool
	// ready is closed when the fields below are set, and no longer change.
	ready chan struct{}
	hosts []*host
	bmcCA []byte
	// clusters starts with mgmt.
	clusters []*management
	mgmt     *management
	images   *imageserver.Server
	registry imageserver.Registry
	osImages catalog

	// selfHosted is a workload cluster that has been made a management cluster, or nil.
	// initMu is held while one is being made.
	selfHosted atomic.Pointer[management]
	initMu     sync.Mutex

	// extendMu is held while the lab gains images.
	extendMu sync.Mutex

	dhcp dhcpServer
	// firewallMu keeps older rules from replacing newer ones.
	firewallMu sync.Mutex
	// managerFlagsMu is held while managerFlags, the manager's extra flags, change.
	managerFlagsMu sync.Mutex
	managerFlags   atomic.Pointer[[]string]

	// dumpMu keeps two clients from writing the same log files.
	dumpMu sync.Mutex
}

// Serve answers the control socket until the lab is told to end, its start
// fails, or ctx ends. apis has a listener on the host's loopback for each cluster
// that a lab can have.
func Serve(ctx context.Context, paths state.Paths, controlSocket *net.UnixListener, apis []*net.TCPListener) error {
	spec, err := paths.LoadSpec()
	if err != nil {
		return err
	}
	d := &daemon{paths: paths, spec: spec, ready: make(chan struct{}), hosts: append(newVMs(spec.Hosts), newSims(spec.Sim, spec.SimRecordings)...)}
	if spec.Factory {
		sharePassword(d.hosts)
	}
	d.description = control.Description{
		Accelerator: string(vms.Accelerator()), InspectorURL: imageURL(inspectorPath), Clusters: state.ClusterNames()[:spec.Clusters],
		Sim: spec.Sim,
	}
	for i, name := range d.description.Clusters {
		d.clusters = append(d.clusters, &management{name: name, api: apis[i], loadBalancer: network.LoadBalancerAddress(i)})
	}
	d.mgmt = d.clusters[0]
	for _, unused := range apis[spec.Clusters:] {
		_ = unused.Close()
	}
	for _, host := range d.hosts {
		d.description.Hosts = append(d.description.Hosts, host.Name)
		d.plugIn(host)
	}
	violations, err := process.OpenLog(paths.ViolationLog())
	if err != nil {
		return err
	}
	defer violations.Close()
	d.monitor = monitor.New(d, violations)
	d.monitor.DriverStarts = d.resetLink
	d.faults = &fault.Injector{Target: d.faultTarget, Record: d.monitor.Record}
	d.ctx, d.stop = context.WithCancel(ctx)
	defer d.stop()
	time.AfterFunc(firstUpTimeout, func() {
		if !d.upRequested.Load() {
			log.Print("ending: nobody has asked for the lab")
			d.stop()
		}
	})
	return control.Serve(d.ctx, controlSocket, d.handle)
}

func (d *daemon) handle(ctx context.Context, call control.Call) (any, error) {
	switch call.Op {
	case control.Up:
		return nil, d.up(ctx, call.Report)
	case control.Down:
		log.Print("ending, as asked")
		d.monitor.CatchUp()
		d.stop()
		return nil, nil
	case control.Describe:
		description := d.description
		description.Ready, description.Faults = d.isReady(), d.faults.On("")
		if description.Ready {
			description.Images = d.osImages.all()
		}
		for _, flag := range d.extraFlags() {
			description.Faults = append(description.Faults, "manager "+flag)
		}
		return description, nil
	case control.Secrets:
		return d.monitor.Checker.Secrets(), nil
	case control.ShareLogs:
		d.monitor.CatchUp()
		return nil, d.spec.Owner.Give(d.paths.Logs)
	}
	if !d.isReady() {
		return nil, errors.New("the lab is still starting; wait for it with b7lab up")
	}
	if call.Op.Changes() {
		return nil, d.change(call.Request)
	}
	switch call.Op {
	case control.Status:
		return d.status(ctx), nil
	case control.Type:
		return nil, d.typeInto(ctx, call)
	case control.ReadServer, control.ReadDisk:
		return d.readServer(ctx, call.Request)
	case control.Dial:
		return nil, dialWorkload(ctx, call)
	case control.FindHolder:
		return d.addressHolder(call.Address)
	case control.Events:
		return d.monitor.Events(call.After, control.EventPage), nil
	case control.Exec:
		return control.Execute(ctx, call, d.spec.Owner.Credential())
	case control.DumpLogs:
		d.dumpLogs(ctx)
		return nil, d.spec.Owner.Give(d.paths.Logs)
	}
	return nil, fmt.Errorf("the lab has no operation %q; run b7lab down, then b7lab up", call.Op)
}

func (d *daemon) isReady() bool {
	select {
	case <-d.ready:
		return true
	default:
		return false
	}
}

func (d *daemon) up(ctx context.Context, toClient progress.Reporter) error {
	report := progress.Reporter(func(event progress.Event) {
		log.Printf("%s: %s", event.Kind, event.Text)
		toClient(event)
	})
	if d.upRequested.Swap(true) {
		return d.upAgain(ctx, report)
	}
	if err := d.start(ctx, report); err != nil {
		defer d.stop()
		log.Printf("ending: %v", err)
		if ctx.Err() != nil {
			return errors.New("the lab was told to end while it was starting")
		}
		d.dumpLogs(ctx)
		return fmt.Errorf("%w\nAll logs are in %s. Fix the cause, then run b7lab up again", err, d.paths.Logs)
	}
	close(d.ready)
	return nil
}

func (d *daemon) upAgain(ctx context.Context, report progress.Reporter) error {
	if !d.isReady() {
		err := report.Step(ctx, "Waiting for the start that is under way", func() error {
			select {
			case <-d.ready:
				return nil
			case <-ctx.Done():
				return fmt.Errorf("it did not finish; see %s", d.paths.SupervisorLog())
			}
		})
		if err != nil {
			return err
		}
	}
	return d.register(ctx, report)
}

func (d *daemon) dumpLogs(ctx context.Context) {
	d.dumpMu.Lock()
	defer d.dumpMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := d.dumpEvents(); err != nil {
		log.Printf("writing the events: %v", err)
	}
	for _, c := range d.clusters {
		if c.Cluster != nil {
			c.DumpLogs(ctx)
		}
	}
}
