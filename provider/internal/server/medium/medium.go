// Package medium makes the ISO that a BMC mounts: a base image, which is fetched once and
// kept on disk, with a run's settings laid over it as it is read.
package medium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
)

// Maker is the run.Media of a manager.
type Maker struct {
	Images  *Images
	Scripts bootscript.Renderer
	// ImageURL, if set, is the base image of every run. It is no field of a host, since
	// whoever chooses the inspector gets the run's token.
	ImageURL string
	// Runs reads a run's network.
	Runs run.Store
	// HTTPSBase and HTTPBase are the URLs at which BMCs reach the two listeners. The second is empty if that is off.
	HTTPSBase, HTTPBase string
}

func (m *Maker) Prepare(ctx context.Context, r *run.Run) (token.Medium, error) {
	medium := token.Medium{OverHTTP: redfish.PlanOf(r.Host).OverHTTP}
	if medium.OverHTTP && m.HTTPBase == "" {
		return medium, errors.New("the manager serves no media over HTTP; give it --media-http-bind-address, or use HTTPS")
	}
	inspector, settings, err := m.settings(ctx, r, bootscript.StandInToken)
	if err != nil {
		return medium, err
	}
	medium.Image = cmp.Or(m.ImageURL, strings.TrimRight(inspector, "/")+"/"+bootmedium.BaseFile)
	image, err := m.Images.Latest(ctx, medium.Image)
	if err != nil {
		name := bootmedium.BaseFile + " beside the inspector"
		if m.ImageURL != "" {
			name = "--media-image-url"
		}
		return medium, fmt.Errorf("cannot use %s: %w", name, err)
	}
	medium.Digest = image.Digest
	_, err = image.With(settings)
	return medium, err
}

func (m *Maker) URL(r *run.Run) string {
	base := m.HTTPSBase
	if r.Credentials.Medium().OverHTTP {
		base = m.HTTPBase
	}
	return wire.MediaURL(base, r.Host.Namespace, r.Host.Name, r.Credentials.MediaKey())
}

// Open returns the medium of a run whose credentials have one. It holds the token.
func (m *Maker) Open(ctx context.Context, r *run.Run) (*io.SectionReader, error) {
	_, settings, err := m.settings(ctx, r, r.Credentials.Token())
	if err != nil {
		return nil, err
	}
	medium := r.Credentials.Medium()
	image, err := m.Images.Pinned(ctx, medium.Image, medium.Digest)
	if err != nil {
		return nil, fmt.Errorf("cannot use the base image: %w", err)
	}
	return image.With(settings)
}

func (m *Maker) settings(ctx context.Context, r *run.Run, bearer string) (inspector string, settings bootmedium.Settings, err error) {
	// The schema has checked the address, and an empty one gives nil.
	bootMAC, _ := net.ParseMAC(r.Host.Spec.BootMACAddress)
	settings.KernelArgs = m.Scripts.KernelArgs
	if inspector, settings.Params, err = m.Scripts.Params(r, bearer, bootMAC); err == nil {
		settings.NetworkConfig, err = m.Runs.BootNetwork(ctx, r)
	}
	return inspector, settings, err
}
