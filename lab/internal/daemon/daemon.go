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
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/witness"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

// firstUpTimeout ends a lab whose user went away between starting the supervisor
// and asking for the parts.
const firstUpTimeout = time.Minute

type site struct {
	paths       state.Paths
	spec        state.Spec
	description control.Description
	// life lasts until end is called.
	life    context.Context
	end     context.CancelFunc
	witness *witness.Witness
	faults  *fault.Board

	asked atomic.Bool
	// ready is closed when the fields below are set for good.
	ready chan struct{}
	hosts []*host
	bmcCA []byte
	// clusters starts with mgmt.
	clusters []*management
	mgmt     *management
	images   *imageserver.Server
	osImages map[string]control.Image
	version  string

	dhcp steering
	// tuning is held while managerFlags, the manager's extra flags, change.
	tuning       sync.Mutex
	managerFlags atomic.Pointer[[]string]

	// dumping keeps two clients from writing the same log files.
	dumping sync.Mutex
}

// Serve answers the control socket until the lab is told to end, its start
// fails, or ctx ends. apis has a listener on the host's loopback for each cluster
// that a lab can have.
func Serve(ctx context.Context, paths state.Paths, controlSocket *net.UnixListener, apis []*net.TCPListener) error {
	spec, err := paths.LoadSpec()
	if err != nil {
		return err
	}
	s := &site{paths: paths, spec: spec, ready: make(chan struct{}), hosts: append(planHosts(spec.Hosts), planSims(spec.Sim)...)}
	s.description = control.Description{
		Accelerator: string(vms.Accelerator()), InspectorURL: imageURL(inspectorPath), Clusters: state.ClusterNames()[:spec.Clusters],
		Sim: spec.Sim,
	}
	for i, name := range s.description.Clusters {
		s.clusters = append(s.clusters, &management{name: name, api: apis[i], loadBalancer: network.LoadBalancerAddress(i)})
	}
	s.mgmt = s.clusters[0]
	for _, unused := range apis[spec.Clusters:] {
		_ = unused.Close()
	}
	for _, host := range s.hosts {
		s.description.Hosts = append(s.description.Hosts, host.Name)
	}
	violations, err := process.OpenLog(paths.ViolationLog())
	if err != nil {
		return err
	}
	defer violations.Close()
	s.witness = witness.New(violations)
	s.faults = &fault.Board{Switch: s.switchFault, Record: s.witness.Record}
	s.life, s.end = context.WithCancel(ctx)
	defer s.end()
	time.AfterFunc(firstUpTimeout, func() {
		if !s.asked.Load() {
			log.Print("ending: nobody has asked for the lab")
			s.end()
		}
	})
	return control.Serve(s.life, controlSocket, s.handle)
}

func (s *site) handle(ctx context.Context, call control.Call) (any, error) {
	switch call.Op {
	case control.Up:
		return nil, s.up(ctx, call.Report)
	case control.Down:
		log.Print("ending, as asked")
		s.witness.CatchUp()
		s.end()
		return nil, nil
	case control.Describe:
		description := s.description
		description.Ready, description.Faults = s.isReady(), s.faults.On("")
		if description.Ready {
			description.Images, description.KubernetesVersion = s.osImages, s.version
			description.TinyURL, description.TinyDigest = s.osImages[control.TinyOS].URL, s.osImages[control.TinyOS].Digest
		}
		for _, flag := range s.extraFlags() {
			description.Faults = append(description.Faults, "manager "+flag)
		}
		return description, nil
	case control.Secrets:
		return s.witness.Secrets(), nil
	case control.ShareLogs:
		s.witness.CatchUp()
		return nil, s.spec.Owner.Give(s.paths.Logs)
	}
	if !s.isReady() {
		return nil, errors.New("the lab is still starting; wait for it with b7lab up")
	}
	if call.Op.Changes() {
		return nil, s.change(call.Request)
	}
	switch call.Op {
	case control.Status:
		return s.status(ctx), nil
	case control.Unplaced:
		return s.unplaced(ctx), nil
	case control.Type:
		return nil, s.typeInto(ctx, call)
	case control.Look, control.ReadDisk:
		return s.look(ctx, call.Request)
	case control.Events:
		return s.witness.Events(call.After, control.EventPage), nil
	case control.Exec:
		return execute(ctx, call, s.spec.Owner.Credential())
	case control.DumpLogs:
		s.dumpLogs(ctx)
		return nil, s.spec.Owner.Give(s.paths.Logs)
	}
	return nil, fmt.Errorf("the lab was started by a b7lab that does not know %q; run b7lab down, then b7lab up", call.Op)
}

func (s *site) isReady() bool {
	select {
	case <-s.ready:
		return true
	default:
		return false
	}
}

func (s *site) up(ctx context.Context, toClient progress.Reporter) error {
	report := progress.Reporter(func(event progress.Event) {
		log.Printf("%s: %s", event.Kind, event.Text)
		toClient(event)
	})
	if s.asked.Swap(true) {
		return s.upAgain(ctx, report)
	}
	if err := s.start(ctx, report); err != nil {
		defer s.end()
		log.Printf("ending: %v", err)
		if ctx.Err() != nil {
			return errors.New("the lab was told to end while it was starting")
		}
		s.dumpLogs(ctx)
		return fmt.Errorf("%w\nAll logs are in %s. Fix the cause, then run b7lab up again", err, s.paths.Logs)
	}
	close(s.ready)
	return nil
}

func (s *site) upAgain(ctx context.Context, report progress.Reporter) error {
	if !s.isReady() {
		err := report.Step(ctx, "Waiting for the start that is under way", func() error {
			select {
			case <-s.ready:
				return nil
			case <-ctx.Done():
				return fmt.Errorf("it did not finish; see %s", s.paths.SupervisorLog())
			}
		})
		if err != nil {
			return err
		}
	}
	return s.register(ctx, report)
}

func (s *site) dumpLogs(ctx context.Context) {
	s.dumping.Lock()
	defer s.dumping.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := s.dumpEvents(); err != nil {
		log.Printf("writing the events: %v", err)
	}
	for _, c := range s.clusters {
		if c.Cluster != nil {
			c.DumpLogs(ctx)
		}
	}
}
