package tilt

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Manager generates and compiles the provider. Only if that succeeds does it apply the CRDs,
// and then replace the running manager. It returns mgmt's Deployment.
func (l *Loop) Manager(ctx context.Context, settings Settings) (deployment *appsv1.Deployment, err error) {
	options := deploy.Development{Flags: settings.ManagerFlags, Debug: settings.DelvePort != 0}
	program := l.built(tools.Manager)
	if err = l.compile(ctx, program, options); err == nil {
		err = l.applyManifests(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the old manager keeps running", err)
	}
	err = l.step(ctx, "Replacing the running manager", func() error {
		build, err := l.paths.Reload().Offer(program)
		if err != nil {
			return err
		}
		return l.eachCluster(ctx, func(name string, target deploy.Target) error {
			running, err := target.Develop(ctx, options, l.paths.Reload(), build)
			if name == lab.MgmtCluster {
				deployment = running
			}
			return err
		})
	})
	if err == nil {
		deployment.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	}
	return deployment, err
}

func (l *Loop) compile(ctx context.Context, program string, options deploy.Development) error {
	if err := l.generate(ctx); err != nil {
		return err
	}
	flags := "-ldflags=-s -w"
	if options.Debug {
		flags = "-gcflags=all=-N -l"
	}
	err := l.step(ctx, "Compiling the manager", func() error {
		return l.runGo(ctx, "build", "-buildvcs=false", flags, "-o", program, "./provider/cmd/manager")
	})
	if err != nil {
		return err
	}
	if err := checkFlags(ctx, program, options.Flags); err != nil {
		return err
	}
	return l.installPodPrograms(ctx, options.Debug)
}

// checkFlags makes the program parse its flags and exit. It must never start on the host, so it
// gets an empty kubeconfig, and --help twice in case the last flag takes the first as its value.
func checkFlags(ctx context.Context, program string, flags []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.Concat(flags, []string{"--help", "--help"})...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + os.DevNull}, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%.2000s\nthe new manager does not start (%w); fix it, or managerFlags in %s",
			bytes.TrimSpace(stderr.Bytes()), err, SettingsFile)
	}
	return nil
}

// installPodPrograms puts the programs that run the manager where its pod finds them.
func (l *Loop) installPodPrograms(ctx context.Context, debug bool) error {
	dir := l.paths.Reload()
	if err := copyProgram(l.bin.Path(tools.Reloader), dir.Path(reload.RunnerProgram)); err != nil || !debug {
		return err
	}
	if err := l.runGo(ctx, "run", "./scripts/setup", "delve"); err != nil {
		return err
	}
	return copyProgram(tools.Dir("bin").Path(tools.Delve), dir.Path(reload.DelveProgram))
}

// copyProgram renames the copy into place, since a running program cannot be overwritten.
func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	return atomicfile.WriteFile(to, program, 0o755)
}
