package site

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/imageserver"
	"github.com/beskar7-lab/beskar7/lab/internal/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
	"github.com/beskar7-lab/beskar7/vms"
)

// host is one of the lab's servers.
type host struct {
	vms.Spec
	zone      string
	labels    map[string]string
	address   netip.Addr
	server    *vms.Server
	downloads *imageserver.Client
}

func (s *site) startServers(ctx context.Context) error {
	rack, err := vms.Start(ctx, vms.Config{
		Dir: s.paths.In("vms"), LogDir: s.paths.Logs, FirmwareDir: s.spec.Images.Firmware, SushyPython: s.tool(tools.SushyPython),
	})
	if err != nil {
		return err
	}
	s.bmcCA = rack.CA()
	if err := s.startDecoy(rack); err != nil {
		return err
	}
	adding, ctx := errgroup.WithContext(ctx)
	adding.SetLimit(runtime.NumCPU())
	for _, host := range s.hosts {
		adding.Go(func() (err error) {
			if host.server, err = rack.Add(ctx, host.Spec); err != nil {
				return err
			}
			return s.startInterposer(rack, host)
		})
	}
	return adding.Wait()
}

func (h *host) registration() deploy.Host {
	return deploy.Host{
		Name: h.Name, Zone: h.zone, Labels: h.labels, BMC: h.BMC.Address.Addr(), URL: h.server.BMCURL(),
		Username: h.BMC.Username, Password: h.server.BMCPassword(),
	}
}

func (s *site) register(ctx context.Context, report progress.Reporter) error {
	var hosts []deploy.Host
	for _, host := range s.hosts {
		hosts = append(hosts, host.registration())
	}
	return report.Step(ctx, "Registering the hosts", func() error { return s.target.RegisterHosts(ctx, hosts, s.bmcCA) })
}

func (s *site) host(name string) (*host, error) {
	if err := control.CheckHost(name, s.description.Hosts); err != nil {
		return nil, err
	}
	return s.hosts[slices.Index(s.description.Hosts, name)], nil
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
			Power: string(host.server.Power()), BMCHealthy: host.server.BMCHealthy(), Boots: host.server.Boots(), Faults: s.faults.On(host.Name),
			MAC: host.NICs[0].MAC.String(), Cores: host.Cores, MemoryMiB: host.MemoryMiB, DiskGiB: host.Disks[0].SizeGiB,
		}
		if treatment := host.downloads.Treatment(); treatment.Hold {
			status.Faults = append(status.Faults, fmt.Sprintf("hold-%d%%", treatment.Percent))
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
