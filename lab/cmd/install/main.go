// Command install copies b7lab and its helper files to a prefix. make install
// runs it, from the top of the checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
)

var (
	prefixFlag = flag.String("prefix", bundle.DefaultPrefix, "The `directory` that gets bin/b7lab and lib/b7lab.")
	destDir    = flag.String("destdir", "", "A `directory` that stands for /, to make a package from.")
	checkOnly  = flag.Bool("check", false, "Only see that the prefix can take an install.")
	quiet      = flag.Bool("quiet", false, "Print only errors.")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "install:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	prefix, err := bundle.ParsePrefix(*prefixFlag, *destDir)
	if err != nil {
		return err
	}
	install := installAsUser
	if err := prefix.Check(); errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		if _, noSudo := exec.LookPath("sudo"); noSudo != nil {
			return fmt.Errorf("%w, or have root unpack the tarball of `make release` there", err)
		}
		install = installAsRoot
	} else if err != nil {
		return err
	}
	if *checkOnly {
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := install(ctx, prefix); err != nil || *quiet {
		return err
	}
	fmt.Printf("\nb7lab, kubectl-b7 and the helper files are in %s.\n", prefix.Lib())
	if *destDir == "" {
		fmt.Print(nextSteps(prefix.Command(), os.Getenv("PATH")))
	}
	return nil
}

func installAsUser(ctx context.Context, prefix bundle.Prefix) error {
	all, err := bundle.Collect("bin")
	if err != nil {
		return err
	}
	all.AddPrevious("bin")
	return all.Install(ctx, prefix)
}

// installAsRoot runs this program again, so that root needs no Go and builds nothing.
func installAsRoot(_ context.Context, prefix bundle.Prefix) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Printf("install: you cannot write to %s; using sudo, only to copy the files there\n", prefix)
	sudo := exec.Command("sudo", self, "-quiet", "-prefix", string(prefix))
	sudo.Stdin, sudo.Stdout, sudo.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := sudo.Run(); err != nil {
		return fmt.Errorf("the copy under sudo failed (%w); choose a PREFIX that you can write to, such as %s", err, bundle.DefaultPrefix)
	}
	return nil
}

// nextSteps says what to type to use command, for a user with this PATH.
func nextSteps(command, path string) string {
	const steps = "  b7lab doctor\n  b7lab demo\n"
	bin := filepath.Dir(command)
	problem := bin + " is not on your PATH"
	ours, _ := os.Stat(command)
	for _, dir := range filepath.SplitList(path) {
		first := filepath.Join(dir, filepath.Base(command))
		info, err := os.Stat(first)
		if err != nil {
			continue
		}
		if os.SameFile(info, ours) {
			return "Next, from any directory:\n\n" + steps
		}
		problem = "Your PATH finds " + first + " instead"
		break
	}
	if strings.Contains(bin, ":") {
		return fmt.Sprintf("A directory with a colon cannot be on PATH. Next, from any directory:\n\n  %s doctor\n", printable.ShellQuoted(command))
	}
	return fmt.Sprintf("%s, so add the first line to your shell's profile too. Next:\n\n  export PATH=%s:\"$PATH\"\n%s", problem, printable.ShellQuoted(bin), steps)
}
