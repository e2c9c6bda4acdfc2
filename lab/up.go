package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/inspector-image/image"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/config/labfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/doctor"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// DefaultHosts is how many servers a lab has unless Config says otherwise.
const DefaultHosts = 3

// Config describes a lab to start.
type Config struct {
	// Hosts is the number of servers. Zero means DefaultHosts, or as many as a
	// lab that is running has.
	Hosts int
	// File is the path of a lab.yaml. If that has hosts, Hosts must be zero.
	File string
	// Clusters is the number of management clusters: 1, or 2 to rehearse a move. Zero
	// means 1, or as many as a lab that is running has.
	Clusters int
	// Sim is the number of simulated hosts beside the servers. Zero means as many as
	// the file or a lab that is running has, or else none.
	Sim int
	// Factory leaves the rack as it is delivered: no host is registered, and the BMCs have
	// self-signed certificates and one password.
	Factory bool
	// Minimal starts the lab without what only workload clusters need: the kubeadm OS, Cluster
	// API's kubeadm providers and clusterctl. It gains them with the first manifest that needs
	// them, or with an Up that is not minimal. A lab that has a File or two Clusters is never minimal.
	Minimal bool
}

// upTimeout leaves room for a first start on a slow network.
const upTimeout = time.Hour

// Up starts the lab, and returns when every host is Available. If it fails or
// ctx ends first, nothing of the lab is left but its logs. On a running lab it
// only registers the hosts that have been deleted, and completes a minimal one.
func (l *Lab) Up(ctx context.Context, config Config) error {
	if config.Hosts < 0 || config.Hosts > network.MaxHosts {
		return fmt.Errorf("a lab cannot have %d hosts; choose from 1 to %d", config.Hosts, network.MaxHosts)
	}
	if config.Sim < 0 || config.Sim > network.MaxSim {
		return fmt.Errorf("a lab cannot have %d simulated hosts; choose from 0 to %d", config.Sim, network.MaxSim)
	}
	if config.Clusters < 0 || config.Clusters > len(state.ClusterNames()) {
		return fmt.Errorf("a lab cannot have %d clusters; choose 1 or 2", config.Clusters)
	}
	file, err := labfile.Load(config.File, config.Hosts)
	if err != nil {
		return err
	}
	config.Sim = cmp.Or(config.Sim, file.Sim)
	config.Minimal = config.Minimal && file.Path == "" && config.Clusters < 2
	ctx, cancel := context.WithTimeoutCause(ctx, upTimeout, fmt.Errorf("the lab is not up after %s; see the logs in %s", upTimeout, l.LogDir()))
	defer cancel()
	report := progress.To(l.progress)

	running, err := l.isRunning(ctx)
	if err != nil {
		return err
	}
	if !running {
		spec := state.Spec{
			Name: l.Name(), Tools: string(l.bin), Hosts: file.HostsOr(cmp.Or(config.Hosts, DefaultHosts)), Clusters: cmp.Or(config.Clusters, 1),
			FullInspector: file.FullInspector, OSImage: file.OSImage, OSImages: file.OSImages, Preload: file.Preload, Sim: config.Sim, SimRecordings: file.SimRecordings,
			Factory: config.Factory, Minimal: config.Minimal,
			ProxyDHCP: file.ProxyDHCP, DebianOS: file.DebianOS,
		}
		if started, err := l.start(ctx, spec, file.Path, report); started || err != nil {
			return err
		}
	}
	return l.upAgain(ctx, config, file, report)
}

// isRunning waits until a lab that is ending has ended.
func (l *Lab) isRunning(ctx context.Context) (running bool, err error) {
	// The last call's error says more than the poll's, also when ctx has ended.
	_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), 100*time.Millisecond, downTimeout, true, func(context.Context) (bool, error) {
		err = l.call(ctx, control.Call{Request: control.Request{Op: control.Describe}}, nil)
		return !errors.Is(err, control.ErrNoAnswer), nil
	})
	if errors.Is(err, ErrNotRunning) {
		return false, nil
	}
	return err == nil, err
}

// start brings up a new lab. It returns false if another command has started the
// lab first.
func (l *Lab) start(ctx context.Context, spec state.Spec, hostsFile string, report progress.Reporter) (started bool, err error) {
	began := time.Now()
	size := hostCount(len(spec.Hosts))
	if spec.Sim > 0 {
		size += fmt.Sprintf(" and %d simulated", spec.Sim)
	}
	report.Note(fmt.Sprintf("Starting the lab %q with %s, on %s ...", l.Name(), size, describeAccelerator()))
	if err := l.prepare(ctx, &spec, hostsFile, report); err != nil {
		return false, err
	}
	if started, err = supervisor.Start(ctx, spec, report); !started {
		return false, err
	}
	if err == nil {
		err = l.call(ctx, control.Call{Request: control.Request{Op: control.Up}, Report: report}, nil)
	}
	if err != nil {
		return true, errors.Join(err, l.cleanUpFailedStart(context.WithoutCancel(ctx), report))
	}
	report.Note(fmt.Sprintf("The lab is up in %s.", progress.Seconds(time.Since(began))))
	return true, nil
}

// prepare does all that needs no root: it checks the machine and fills the cache.
func (l *Lab) prepare(ctx context.Context, spec *state.Spec, hostsFile string, report progress.Reporter) error {
	store, err := cache.Default()
	if err != nil {
		return err
	}
	spec.Cache = string(store)
	if spec.Owner, err = state.Me(); err != nil {
		return err
	}
	if !spec.Minimal {
		if err := fetchForClusters(ctx, l.bin, report); err != nil {
			return err
		}
	}
	err = report.Step(ctx, "Checking this machine", func() error {
		results := doctor.Run(ctx, doctor.Needs{Spec: *spec, HostsFile: hostsFile})
		for _, result := range results {
			// A node that hits this limit fails much later, and does not name it.
			if result.Name == doctor.Inotify && result.Status == doctor.Warning {
				report.Note("inotify: " + result.Detail + "; " + result.Remedy + ".")
			}
		}
		return doctor.Err(results)
	})
	if err != nil {
		return err
	}
	buildInspector, buildTiny := image.Build, tiny.Build
	if spec.FullInspector {
		buildInspector, buildTiny = image.BuildFull, tiny.BuildGeneric
	}
	err = report.Step(ctx, "Ensuring images in "+spec.Cache, func() error {
		group, ctx := errgroup.WithContext(ctx)
		if !spec.Minimal {
			group.Go(func() error { return buildForClusters(ctx, spec) })
		}
		into := &spec.Images
		all := builds{
			&into.Kubernetes: func() (string, error) { return images.Kubernetes.Build(ctx, store, l.bin) },
			&into.ClusterAPI: func() (string, error) { return images.ClusterAPI.Build(ctx, store, l.bin) },
			&into.Inspector:  func() (string, error) { return buildInspector(ctx, spec.Cache, l.bin.Path(tools.Inspector)) },
			&into.Tiny:       func() (string, error) { return buildTiny(ctx, spec.Cache, l.bin.Path(tools.TinyInit)) },
			&into.Firmware:   func() (string, error) { return vms.Firmware(ctx, spec.Cache) },
			&into.IPXE:       func() (string, error) { return dhcp.Fetch(ctx, store) },
		}
		if slices.ContainsFunc(spec.Hosts, func(h state.Host) bool { return h.SecureBoot }) {
			buildTiny = tiny.BuildSigned
			all[&into.Unsigned] = func() (string, error) { return tiny.BuildGeneric(ctx, spec.Cache, l.bin.Path(tools.TinyInit)) }
		}
		return all.runIn(group)
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err
}

// builds has the builds of some images, by where the path of each is to be stored.
type builds map[*string]func() (string, error)

// runIn runs them side by side, and waits for the whole group.
func (b builds) runIn(group *errgroup.Group) error {
	for path, build := range b {
		group.Go(func() (err error) {
			*path, err = build()
			return err
		})
	}
	return group.Wait()
}

// cleanUpFailedStart returns when nothing of the lab is left.
func (l *Lab) cleanUpFailedStart(ctx context.Context, report progress.Reporter) error {
	if presence, err := l.paths.Presence(); err != nil || presence != state.Running {
		return err
	}
	return l.down(ctx, report)
}

func (l *Lab) upAgain(ctx context.Context, config Config, file labfile.File, report progress.Reporter) error {
	report.Note(fmt.Sprintf("The lab %q has been started already.", l.Name()))
	var description control.Description
	if err := l.call(ctx, control.Call{Request: control.Request{Op: control.Describe}}, &description); err != nil {
		return err
	}
	if config.Hosts != 0 && config.Hosts != description.VMs() {
		return fmt.Errorf("it has %s, not %d; to change that, first run: %s", hostCount(description.VMs()), config.Hosts, l.command("down"))
	}
	if config.Sim != 0 && config.Sim != description.Sim {
		return fmt.Errorf("it was started with --sim %d, not %d; to change that, first run: %s", description.Sim, config.Sim, l.command("down"))
	}
	if config.Clusters != 0 && config.Clusters != len(description.Clusters) {
		return fmt.Errorf("it was not started with --clusters %d; to change that, first run: %s", config.Clusters, l.command("down"))
	}
	if spec, err := l.paths.LoadSpec(); config.Factory && (err != nil || !spec.Factory) {
		return fmt.Errorf("it was not started with --factory; to change that, first run: %s", l.command("down"))
	}
	if err := l.checkStartedWith(file); err != nil {
		return fmt.Errorf("%w; to change that, first run: %s", err, l.command("down"))
	}
	err := l.call(ctx, control.Call{Request: control.Request{Op: control.Up}, Report: report}, nil)
	if err != nil || config.Minimal {
		return err
	}
	if description, err = l.describe(ctx); err == nil {
		_, err = l.withOS(ctx, description, OSKubeadm)
	}
	return err
}

// checkStartedWith names the first way in which the running lab is not the file's.
func (l *Lab) checkStartedWith(file labfile.File) error {
	if file.Path == "" {
		return nil
	}
	spec, err := l.paths.LoadSpec()
	if err != nil {
		return fmt.Errorf("its hosts cannot be compared with %s (%w)", file.Path, err)
	}
	if file.Hosts != nil && len(spec.Hosts) != len(file.Hosts) {
		return fmt.Errorf("it has %s, not %d as in %s", hostCount(len(spec.Hosts)), len(file.Hosts), file.Path)
	}
	for i, host := range file.Hosts {
		if difference := spec.Hosts[i].Difference(host); difference != "" {
			return fmt.Errorf("its %s has %s as in %s", state.HostName(i), difference, file.Path)
		}
	}
	var lacks string
	switch {
	case file.OSImage != "" && file.OSImage != spec.OSImage:
		lacks = "osImage"
	case file.OSImages != nil && !maps.Equal(file.OSImages, spec.OSImages):
		lacks = "osImages"
	case file.Preload != nil && !slices.Equal(file.Preload, spec.Preload):
		lacks = "preload"
	case file.SimRecordings != nil && !maps.Equal(file.SimRecordings, spec.SimRecordings):
		lacks = "simulated hosts' recordings"
	case file.FullInspector && !spec.FullInspector:
		lacks = "full inspector"
	case file.ProxyDHCP && !spec.ProxyDHCP:
		lacks = "DHCP proxy"
	case file.DebianOS && !spec.DebianOS:
		lacks = "debianOS"
	default:
		return nil
	}
	return fmt.Errorf("it was not started with the %s of %s", lacks, file.Path)
}

func hostCount(n int) string {
	if n == 1 {
		return "1 host"
	}
	return fmt.Sprintf("%d hosts", n)
}

func describeAccelerator() string {
	if vms.Accelerator() == vms.KVM {
		return "KVM"
	}
	return "TCG (software emulation: no usable KVM here)"
}
