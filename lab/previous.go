package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// osImage is the function of that name, but first builds OSKubeadmPrevious if that is wanted.
func (l *Lab) osImage(ctx context.Context, description control.Description, wanted, usual OS) (image control.Image, err error) {
	if _, served := description.Images[control.PreviousOS]; wanted == OSKubeadmPrevious && !served {
		if err = l.servePrevious(ctx); err == nil {
			description, err = l.describe(ctx)
		}
		if err != nil {
			return image, err
		}
	}
	return osImage(description, wanted, usual)
}

func (l *Lab) servePrevious(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, upTimeout, fmt.Errorf("the image is not built after %s; see the logs in %s", upTimeout, l.LogDir()))
	defer cancel()
	spec, err := l.paths.LoadSpec()
	if err != nil {
		return err
	}
	bin, store, report := tools.Dir(spec.Tools), cache.Dir(spec.Cache), progress.To(l.progress)
	err = report.Step(ctx, "Ensuring the previous minor version of Kubernetes", func() (err error) {
		if err := fetchPrevious(ctx, bin); err != nil {
			return err
		}
		if spec.Images.PreviousKubernetes, err = images.Kubernetes.Previous().Build(ctx, store, bin); err != nil {
			return err
		}
		spec.Images.PreviousDNS, err = images.DNS.Previous().Build(ctx, store, bin)
		return err
	})
	if err != nil {
		return err
	}
	if err := supervisor.BuildPrevious(ctx, spec, report); err != nil {
		return err
	}
	return l.ask(ctx, control.Request{Op: control.ServePrevious}, nil)
}

// fetchPrevious has a checkout's set-up install the programs. An installed lab has them or not.
func fetchPrevious(ctx context.Context, bin tools.Dir) error {
	const remedy = "make setup GOALS=previous"
	if !bin.Installed() {
		setup := exec.CommandContext(ctx, "go", "run", "./scripts/setup", "previous")
		setup.Dir = filepath.Dir(string(bin))
		if output, err := setup.CombinedOutput(); err != nil {
			return fmt.Errorf("%s%w; run `%s` in %s", output, err, remedy, setup.Dir)
		}
	}
	if slices.ContainsFunc(tools.OfKubernetes(), func(name string) bool { return bin.Version(tools.Previous(name)) == "" }) {
		return fmt.Errorf("this b7lab was installed without its programs; in a checkout, run `%s install`", remedy)
	}
	return nil
}
