package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/inspector-image/image"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/doctor"
	"github.com/beskar7-lab/beskar7/lab/internal/images"
	"github.com/beskar7-lab/beskar7/lab/internal/labfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/state"
	"github.com/beskar7-lab/beskar7/lab/internal/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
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
}

// upTimeout leaves room for a first start on a slow network.
const upTimeout = time.Hour

// Up starts the lab, and returns when every host is Available. If it fails or
// ctx ends first, nothing of the lab is left but its logs. On a running lab it
// only registers the hosts that have been deleted.
func (l *Lab) Up(ctx context.Context, config Config) error {
	if config.Hosts < 0 || config.Hosts > network.MaxHosts {
		return fmt.Errorf("a lab cannot have %d hosts; choose from 1 to %d", config.Hosts, network.MaxHosts)
	}
	file, err := labfile.Load(config.File, config.Hosts)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, upTimeout, fmt.Errorf("the lab is not up after %s; see the logs in %s", upTimeout, l.LogDir()))
	defer cancel()
	report := progress.To(l.progress)

	running, err := l.isStaying(ctx)
	if err != nil {
		return err
	}
	if !running {
		if started, err := l.start(ctx, file.HostsOr(cmp.Or(config.Hosts, DefaultHosts)), file.Path, report); started || err != nil {
			return err
		}
	}
	return l.upAgain(ctx, config, file, report)
}

// isStaying reports whether the lab runs. It waits out one that is just ending.
func (l *Lab) isStaying(ctx context.Context) (running bool, err error) {
	for deadline := time.Now().Add(downTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		err = l.call(ctx, control.Call{Request: control.Request{Op: control.Describe}}, nil)
		if !errors.Is(err, control.ErrNoAnswer) {
			break
		}
	}
	if errors.Is(err, ErrNotRunning) {
		return false, nil
	}
	return err == nil, err
}

// start brings up a new lab. It does nothing, and says so, if another command
// has been quicker.
func (l *Lab) start(ctx context.Context, hosts []state.Host, hostsFile string, report progress.Reporter) (started bool, err error) {
	began := time.Now()
	report.Note(fmt.Sprintf("Starting the lab %q with %s, on %s ...", l.Name(), hostCount(len(hosts)), describeAccelerator()))
	spec, err := l.prepare(ctx, hosts, hostsFile, report)
	if err != nil {
		return false, err
	}
	if started, err = supervisor.Start(ctx, spec, report); !started {
		return false, err
	}
	if err == nil {
		err = l.call(ctx, control.Call{Request: control.Request{Op: control.Up}, Report: report}, nil)
	}
	if err != nil {
		return true, errors.Join(err, l.abandonStart(context.WithoutCancel(ctx), report))
	}
	report.Note(fmt.Sprintf("The lab is up in %s (target with a warm cache: 60 s).", progress.Seconds(time.Since(began))))
	return true, nil
}

// abandonStart waits until a start that went wrong has left nothing.
func (l *Lab) abandonStart(ctx context.Context, report progress.Reporter) error {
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
	if config.Hosts != 0 && config.Hosts != len(description.Hosts) {
		return fmt.Errorf("it has %s, not %d; to change that, first run: %s", hostCount(len(description.Hosts)), config.Hosts, l.command("down"))
	}
	if err := l.checkStartedWith(file); err != nil {
		return fmt.Errorf("%w; to change that, first run: %s", err, l.command("down"))
	}
	return l.call(ctx, control.Call{Request: control.Request{Op: control.Up}, Report: report}, nil)
}

// checkStartedWith names the first way in which the running lab's hosts are not the file's.
func (l *Lab) checkStartedWith(file labfile.File) error {
	if file.Hosts == nil {
		return nil
	}
	spec, err := l.paths.LoadSpec()
	if err != nil {
		return fmt.Errorf("its hosts cannot be compared with %s (%w)", file.Path, err)
	}
	if len(spec.Hosts) != len(file.Hosts) {
		return fmt.Errorf("it has %s, not %d as in %s", hostCount(len(spec.Hosts)), len(file.Hosts), file.Path)
	}
	for i, host := range spec.Hosts {
		if difference := host.Difference(file.Hosts[i]); difference != "" {
			return fmt.Errorf("its %s has %s as in %s", state.HostName(i), difference, file.Path)
		}
	}
	return nil
}

// prepare does all that needs no root: it checks the machine and fills the cache.
func (l *Lab) prepare(ctx context.Context, hosts []state.Host, hostsFile string, report progress.Reporter) (state.Spec, error) {
	store, err := cache.Default()
	if err != nil {
		return state.Spec{}, err
	}
	spec := state.Spec{Name: l.Name(), Hosts: hosts, Tools: string(l.bin), Cache: string(store)}
	if spec.Owner, err = state.Me(); err != nil {
		return spec, err
	}
	err = report.Step(ctx, "Checking this machine", func() error {
		return doctor.Err(doctor.Run(ctx, doctor.Needs{Tools: l.bin, Hosts: hosts, HostsFile: hostsFile, CacheDir: spec.Cache, StateDir: state.Root}))
	})
	if err != nil {
		return spec, err
	}
	err = report.Step(ctx, "Ensuring images in "+spec.Cache, func() error {
		builds, ctx := errgroup.WithContext(ctx)
		into := &spec.Images
		for path, build := range map[*string]func() (string, error){
			&into.Containers: func() (string, error) { return images.Containers(ctx, store, l.bin) },
			&into.Inspector:  func() (string, error) { return image.Build(ctx, spec.Cache, l.bin.Path(tools.Inspector)) },
			&into.Tiny:       func() (string, error) { return tiny.Build(ctx, spec.Cache, l.bin.Path(tools.TinyInit)) },
			&into.Firmware:   func() (string, error) { return vms.Firmware(ctx, spec.Cache) },
			&into.IPXE:       func() (string, error) { return dhcp.Fetch(ctx, store) },
		} {
			builds.Go(func() (err error) {
				*path, err = build()
				return err
			})
		}
		return builds.Wait()
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return spec, err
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
