package lab

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/inspector-image/image"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/doctor"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms"
	"github.com/beskar7-lab/beskar7/vms/kubeadm"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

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
	err = report.Step(ctx, "Checking this machine", func() error {
		return doctor.Err(doctor.Run(ctx, doctor.Needs{Spec: *spec, HostsFile: hostsFile}))
	})
	if err != nil {
		return err
	}
	buildInspector, buildTiny := image.Build, tiny.Build
	if spec.FullInspector {
		buildInspector, buildTiny = image.BuildFull, tiny.BuildGeneric
	}
	err = report.Step(ctx, "Ensuring images in "+spec.Cache, func() error {
		builds, ctx := errgroup.WithContext(ctx)
		into := &spec.Images
		for path, build := range map[*string]func() (string, error){
			&into.Kubernetes: func() (string, error) { return images.Kubernetes.Build(ctx, store, l.bin) },
			&into.DNS:        func() (string, error) { return images.DNS.Build(ctx, store, l.bin) },
			&into.ClusterAPI: func() (string, error) { return images.ClusterAPI.Build(ctx, store, l.bin) },
			&into.Inspector:  func() (string, error) { return buildInspector(ctx, spec.Cache, l.bin.Path(tools.Inspector)) },
			&into.Tiny:       func() (string, error) { return buildTiny(ctx, spec.Cache, l.bin.Path(tools.TinyInit)) },
			&into.BootTools:  func() (string, error) { return kubeadm.BootTools(ctx, spec.Cache) },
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
	return err
}
