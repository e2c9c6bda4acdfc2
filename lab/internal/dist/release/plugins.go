package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// platform is where kubectl-b7 runs, in Go's words.
type platform struct{ os, arch string }

var labPlatform = platform{"linux", "amd64"}

func (in Inputs) platforms() []platform {
	if in.LinuxOnly {
		return []platform{labPlatform}
	}
	return []platform{labPlatform, {"darwin", "amd64"}, {"darwin", "arm64"}}
}

func (p platform) file() string { return tools.Plugin + "-" + p.os + "-" + p.arch }

// BuildPlugins puts into in.Plugins a kubectl-b7 that knows its version, for each platform. It
// runs at the top of the checkout.
func BuildPlugins(ctx context.Context, in Inputs, name Name, report progress.Reporter) error {
	for _, p := range in.platforms() {
		build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w -X main.version="+name.version,
			"-o", filepath.Join(in.Plugins, p.file()), "./provider/cmd/kubectl-b7")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
		err := report.Step(ctx, "Building "+p.file(), func() error {
			if out, err := build.CombinedOutput(); err != nil {
				return fmt.Errorf("building %s: %w\n%s", p.file(), err, out)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
