package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
	"github.com/beskar7-lab/beskar7/vms/kubeadm"
)

// withOS returns the description of the lab once it serves an OS, if that is one which is built on demand.
func (l *Lab) withOS(ctx context.Context, description control.Description, wanted OS) (control.Description, error) {
	if _, served := description.Images[string(wanted)]; served || !wanted.isKubeadm() {
		return description, nil
	}
	if err := l.extend(ctx, wanted == OSKubeadmPrevious); err != nil {
		return description, err
	}
	return l.describe(ctx)
}

// extend gives the running lab what workload clusters need, and if asked the previous minor version too.
func (l *Lab) extend(ctx context.Context, previous bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, upTimeout, fmt.Errorf("the image is not built after %s; see the logs in %s", upTimeout, l.LogDir()))
	defer cancel()
	spec, err := l.paths.LoadSpec()
	if err != nil {
		return err
	}
	report := progress.To(l.progress)
	if spec.Images.Kubeadm == "" {
		if err = fetchForClusters(ctx, tools.Dir(spec.Tools), report); err == nil {
			err = report.Step(ctx, "Ensuring the images of Kubernetes clusters", func() error { return buildForClusters(ctx, &spec) })
		}
	}
	if previous && err == nil {
		err = report.Step(ctx, "Ensuring the previous minor version of Kubernetes", func() error { return buildPrevious(ctx, &spec) })
	}
	if err != nil {
		return err
	}
	if err := supervisor.BuildKubeadm(ctx, spec, report); err != nil {
		return err
	}
	return report.Step(ctx, "Adding them to the lab", func() error { return l.ask(ctx, control.Request{Op: control.Extend}, nil) })
}

// fetchForClusters has a checkout make the programs that a minimal lab does without.
func fetchForClusters(ctx context.Context, bin tools.Dir, report progress.Reporter) error {
	missing := func(name string) bool {
		_, err := os.Stat(bin.Path(name))
		return err != nil
	}
	needed := func(name string) bool {
		return missing(name) || name != tools.CoreDNS && bin.Version(name) != bin.Version(tools.CAPICore)
	}
	// A checkout that has not been set up at all is left to the doctor.
	if bin.Installed() || !slices.ContainsFunc(tools.ForClusters(), needed) || slices.ContainsFunc(tools.Minimal(), missing) {
		return nil
	}
	return report.Step(ctx, "Building clusterctl, the kubeadm providers and CoreDNS (once)", func() error {
		return makeInCheckout(ctx, bin, "setup", "GOALS=lab", "bin/"+tools.CoreDNS)
	})
}

// buildForClusters adds the images that need no root to spec.
func buildForClusters(ctx context.Context, spec *state.Spec) error {
	bin, store, into := tools.Dir(spec.Tools), cache.Dir(spec.Cache), &spec.Images
	group, ctx := errgroup.WithContext(ctx)
	return builds{
		&into.DNS:              func() (string, error) { return images.DNS.Build(ctx, store, bin) },
		&into.KubeadmProviders: func() (string, error) { return images.KubeadmProviders.Build(ctx, store, bin) },
		&into.BootTools:        func() (string, error) { return kubeadm.BootTools(ctx, spec.Cache) },
	}.runIn(group)
}

func buildPrevious(ctx context.Context, spec *state.Spec) (err error) {
	bin, store := tools.Dir(spec.Tools), cache.Dir(spec.Cache)
	if !bin.Installed() {
		if err := makeInCheckout(ctx, bin, "setup", "GOALS=previous"); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(tools.OfKubernetes(), func(name string) bool { return bin.Version(tools.Previous(name)) == "" }) {
		return errors.New("this b7lab was installed without its programs; in a checkout, run `make setup GOALS=previous install`")
	}
	if spec.Images.PreviousKubernetes, err = images.Kubernetes.Previous().Build(ctx, store, bin); err != nil {
		return err
	}
	spec.Images.PreviousDNS, err = images.DNS.Previous().Build(ctx, store, bin)
	return err
}

func makeInCheckout(ctx context.Context, bin tools.Dir, args ...string) error {
	command := exec.CommandContext(ctx, "make", args...)
	command.Dir = filepath.Dir(string(bin))
	// Make passes this signal on to its children.
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, time.Minute
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s%w; run `make %s` in %s", output, err, strings.Join(args, " "), command.Dir)
	}
	return nil
}
