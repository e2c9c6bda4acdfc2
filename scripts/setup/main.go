// Setup installs what a Make target needs and the machine lacks: packages of
// the distribution, and pinned tools in bin/tools.
//
// It uses only the standard library, so that a new machine compiles it in
// seconds. Run it from the root of the checkout:
//
//	go run ./scripts/setup [-dir DIR] test|lint|demo|lab|e2e|tilt|delve|previous|release...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

func main() {
	dir := flag.String("dir", "bin/tools", "the directory that holds the tools")
	flag.Parse()
	if err := run(*dir, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "setup:", err)
		os.Exit(1)
	}
}

func run(dir string, goals []string) error {
	if runtime.GOOS != "linux" {
		return errors.New("this project builds and runs on Linux only; use a Linux machine or VM")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &setup{
		box:        toolbox(dir),
		host:       hostdeps.Local(),
		isRoot:     os.Geteuid() == 0,
		unattended: os.Getenv("B7LAB_UNATTENDED") != "",
		releases:   upstream,
		run:        runCommand,
		out:        os.Stdout,
	}
	return s.install(ctx, goals)
}

// setup is everything through which the program acts on a machine.
type setup struct {
	box    toolbox
	host   hostdeps.Host
	isRoot bool
	// unattended forbids sudo, whose password prompt nobody would see.
	unattended bool
	releases   releases
	run        func(context.Context, command) (stdout string, err error)
	out        io.Writer
}

// install installs what the named goals need.
func (s *setup) install(ctx context.Context, goals []string) error {
	if err := s.checkSystem(goals); err != nil {
		return err
	}
	needs, tools, err := s.plan(ctx, goals)
	if err != nil {
		return err
	}
	closeBox, err := s.box.open(ctx, func() { s.say("waiting for another set-up of %s", s.box) })
	if err != nil {
		return err
	}
	defer closeBox()

	// The sudo prompt comes first, while the user is still looking.
	installPackages, err := s.preparePackages(ctx, s.host.Missing(needs))
	if err != nil {
		return err
	}
	return s.installAll(ctx, installPackages, tools)
}

// checkSystem refuses goals that cannot be met on this machine, whatever is installed.
func (s *setup) checkSystem(goals []string) error {
	for _, goal := range goals {
		var unfit *hostdeps.Unfit
		switch goal {
		case "demo", "lab", "e2e", "previous":
			unfit = s.host.UnfitToRun()
		case "release":
			unfit = s.host.UnfitToBuild()
		}
		if unfit != nil {
			return fmt.Errorf("%s; %s.\nNothing was installed. make test and make lint need no lab", unfit.Cause, unfit.Remedy)
		}
	}
	return nil
}

func (s *setup) say(format string, args ...any) {
	fmt.Fprintf(s.out, "setup: "+format+"\n", args...)
}
