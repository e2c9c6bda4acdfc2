// Package tilt does the work of the Tiltfile: it builds the checkout that is the
// current directory, and puts the results into a running lab. None of it needs root.
package tilt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Loop deploys a checkout to a running lab.
type Loop struct {
	lab   *lab.Lab
	paths state.Paths
	spec  state.Spec
	// bin holds this b7lab, which need not be the checkout's.
	bin tools.Dir
	// log gets a line for each step, and the compiler's output.
	log io.Writer
}

// Open fails unless the lab is running.
func Open(ctx context.Context, l *lab.Lab, bin tools.Dir, log io.Writer) (*Loop, error) {
	if _, err := l.RESTConfig(ctx); err != nil {
		return nil, err
	}
	paths, _ := state.For(l.Name()) // lab.New has checked the name.
	spec, err := paths.LoadSpec()
	return &Loop{lab: l, paths: paths, spec: spec, bin: bin, log: log}, err
}

// step shows only outcomes, since Tilt itself shows what is under way.
func (l *Loop) step(ctx context.Context, text string, do func() error) error {
	show := progress.To(l.log)
	return progress.Reporter(func(event progress.Event) {
		if event.Kind != progress.Started {
			show(event)
		}
	}).Step(ctx, text, do)
}

func (l *Loop) cluster(ctx context.Context, name string) (target deploy.Target, err error) {
	if target.Config, err = l.lab.RESTConfigFor(ctx, name); err != nil {
		return target, err
	}
	target.Client, err = deploy.NewClient(target.Config)
	return target, err
}

// eachCluster goes on after an error, so that the provider is the same wherever a host is moved.
func (l *Loop) eachCluster(ctx context.Context, do func(name string, target deploy.Target) error) (errs error) {
	for _, name := range state.ClusterNames()[:l.spec.Clusters] {
		target, err := l.cluster(ctx, name)
		if err == nil {
			err = do(name, target)
		}
		if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) {
			err = fmt.Errorf("its API server does not answer (%w); heal the lab, then save again", err)
		}
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errs
}

// goTimeout leaves room for a first build on slow cores.
const goTimeout = 30 * time.Minute

// runGo runs the go command as the Makefile does, so that they share a cache.
func (l *Loop) runGo(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, goTimeout)
	defer cancel()
	flags, err := exec.CommandContext(ctx, "go", "env", "GOFLAGS").Output()
	if err != nil {
		return fmt.Errorf("go env failed (%w)", err)
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS="+strings.TrimSpace(string(flags))+" -gcflags=all=-dwarf=false",
		"GOGC=400", "B7LAB_CACHE="+l.spec.Cache)
	cmd.Stdout, cmd.Stderr = l.log, l.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go %s failed (%w)", args[0], err)
	}
	return nil
}

// built returns where a program is compiled to. The path is fixed, so that go build can
// skip linking a program that is up to date.
func (l *Loop) built(name string) string { return filepath.Join(l.paths.Dev(), "built", name) }

// Restore gives the lab back the manager and the inspector that it started with.
func (l *Loop) Restore(ctx context.Context) error {
	return l.step(ctx, "Going back to the lab's own manager and inspector", func() error {
		return errors.Join(l.serveInspector(l.spec.Images.Inspector),
			l.eachCluster(ctx, func(_ string, target deploy.Target) error { return target.StopDeveloping(ctx) }))
	})
}
