package release

import (
	"context"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/inspector-image/image"
	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/lab/internal/network/dhcp"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Gather takes the programs in bin, and downloads what the cache lacks of
// Debian's packages. It needs no root.
func Gather(ctx context.Context, c cache.Dir, bin tools.Dir, report progress.Reporter) (Inputs, error) {
	in := Inputs{Kubectl: bin.Path(tools.Kubectl), Manager: bin.Path(tools.Manager)}
	for _, program := range []string{in.Manager, bin.Path(tools.Inspector)} {
		if err := checkProgram(program); err != nil {
			return in, err
		}
	}
	if err := report.Step(ctx, "Fetching Debian's packages", func() error { return in.fetch(ctx, c) }); err != nil {
		return in, err
	}
	err := report.Step(ctx, "Packing the inspector", func() (err error) {
		in.Inspector, err = image.BuildFull(ctx, string(c), bin.Path(tools.Inspector))
		return err
	})
	return in, err
}

func (in *Inputs) fetch(ctx context.Context, c cache.Dir) (err error) {
	if in.IPXE, err = dhcp.Fetch(ctx, c); err != nil {
		return err
	}
	if in.CARoots, err = debian.Packages(ctx, c, debian.Trixie, "ca-certificates"); err != nil {
		return err
	}
	if in.Licences, err = debian.Packages(ctx, c, debian.Trixie, "base-files"); err != nil {
		return err
	}
	loaders, err := debian.FetchLoaders(ctx, c)
	if err != nil {
		return err
	}
	in.Loaders = string(loaders)
	kernel, err := debian.FetchKernel(ctx, c, debian.Bookworm, debian.GenericKernel)
	in.Kernel = filepath.Dir(filepath.Dir(kernel.Image))
	return err
}

// checkProgram refuses a program that could not start in the release's images,
// which are for x86-64 and have no C library.
func checkProgram(path string) error {
	const hint = "run `make release` on x86-64 Linux, which builds it"
	program, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("cannot use %s (%w); %s", path, err, hint)
	}
	defer program.Close()
	needsLoader := slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if needsLoader || program.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is not a static x86-64 program; %s", path, hint)
	}
	return nil
}
