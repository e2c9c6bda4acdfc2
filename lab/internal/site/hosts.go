package site

import (
	"context"
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
	"github.com/beskar7-lab/beskar7/vms"
)

// host is one of the lab's servers.
type host struct {
	vms.Spec
	zone     string
	labels   map[string]string
	address  netip.Addr
	server   *vms.Server
	linkDown atomic.Bool
}

func (s *site) startServers(ctx context.Context) error {
	rack, err := vms.Start(ctx, vms.Config{
		Dir: s.paths.In("vms"), LogDir: s.paths.Logs, FirmwareDir: s.spec.Images.Firmware, SushyPython: s.tool(tools.SushyPython),
	})
	if err != nil {
		return err
	}
	s.bmcCA = rack.CA()
	adding, ctx := errgroup.WithContext(ctx)
	adding.SetLimit(runtime.NumCPU())
	for _, host := range s.hosts {
		adding.Go(func() (err error) {
			host.server, err = rack.Add(ctx, host.Spec)
			return err
		})
	}
	return adding.Wait()
}

func (s *site) register(ctx context.Context, report progress.Reporter) error {
	var hosts []deploy.Host
	for _, host := range s.hosts {
		hosts = append(hosts, deploy.Host{
			Name: host.Name, Zone: host.zone, Labels: host.labels, BMC: host.BMC.Address.Addr(), URL: host.server.BMCURL(),
			Username: host.BMC.Username, Password: host.BMC.Password,
		})
	}
	return report.Step(ctx, "Registering the hosts", func() error { return s.target.RegisterHosts(ctx, hosts, s.bmcCA) })
}

func (s *site) setLink(name string, up bool) error {
	if err := control.CheckHost(name, s.description.Hosts); err != nil {
		return err
	}
	host := s.hosts[slices.Index(s.description.Hosts, name)]
	if err := host.server.SetLink(up); err != nil {
		return err
	}
	host.linkDown.Store(!up)
	return nil
}

// status still gives the lab's own evidence when the cluster does not answer.
func (s *site) status(ctx context.Context) []control.Host {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var registered infrav1.PhysicalHostList
	unanswered := s.target.Client.List(ctx, &registered, client.InNamespace(metav1.NamespaceDefault))

	var statuses []control.Host
	for _, host := range s.hosts {
		status := control.Host{
			Name: host.Name, State: "Unregistered",
			Power: string(host.server.Power()), BMCHealthy: host.server.BMCHealthy(), Boots: host.server.Boots(), Faults: []string{},
			MAC: host.NICs[0].MAC.String(), Cores: host.Cores, MemoryMiB: host.MemoryMiB, DiskGiB: host.Disks[0].SizeGiB,
		}
		if host.linkDown.Load() {
			status.Faults = append(status.Faults, control.LinkDown)
		}
		if unanswered != nil {
			status.State = "Unknown"
		}
		if i := slices.IndexFunc(registered.Items, func(h infrav1.PhysicalHost) bool { return h.Name == host.Name }); i >= 0 {
			status.State = string(registered.Items[i].Status.State)
			if consumer := registered.Items[i].Spec.ConsumerRef; consumer != nil {
				status.Consumer = consumer.Name
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}
