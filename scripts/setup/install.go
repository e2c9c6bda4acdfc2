package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// installAll installs the packages, and the tools that are absent or at another version.
// It compiles while it downloads. The first error stops both, though not in the middle of apt-get.
func (s *setup) installAll(ctx context.Context, installPackages func() error, tools []tool) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var compiled, fetched []tool
	for _, t := range tools {
		if t.compiled {
			compiled = append(compiled, t)
		} else {
			fetched = append(fetched, t)
		}
	}
	progress := &tally{total: len(slices.DeleteFunc(slices.Clone(tools), s.box.has)), began: time.Now()}
	var compiling sync.WaitGroup
	compiling.Go(func() {
		if err := s.installTools(ctx, compiled, progress); err != nil {
			stop(err)
		}
	})
	// The sushy environment needs Python.
	err := installPackages()
	// One conda environment cannot hold two releases.
	for _, previous := range []bool{false, true} {
		if err == nil {
			err = s.installFromConda(ctx, slices.DeleteFunc(slices.Clone(fetched), func(t tool) bool { return t.previous != previous }), progress)
		}
	}
	if err == nil {
		err = s.installTools(ctx, fetched, progress)
	}
	if err != nil {
		stop(err)
	}
	compiling.Wait()
	return context.Cause(ctx)
}

func (s *setup) installTools(ctx context.Context, tools []tool, progress *tally) error {
	for _, t := range tools {
		if s.box.has(t) {
			continue
		}
		s.say("%s", t.progress)
		if err := s.installTool(t, progress, func(path string) error { return t.create(ctx, path) }); err != nil {
			return err
		}
	}
	return nil
}

// tally counts the tools that have been installed.
type tally struct {
	total int
	began time.Time
	done  atomic.Int32
}

func (s *setup) installTool(t tool, progress *tally, create func(path string) error) error {
	if err := s.box.install(t, create); err != nil {
		return err
	}
	s.say("installed %s (%d of %d, after %.0f s)", t.name, progress.done.Add(1), progress.total, time.Since(progress.began).Seconds())
	return nil
}
