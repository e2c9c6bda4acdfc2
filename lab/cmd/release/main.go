// Command release writes the provider's release and the lab's tarball. make release
// runs it, from the top of the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/dist/release"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

var (
	version    = flag.String("version", release.DefaultVersion, "The release's version, and the tag of its image.")
	repository = flag.String("image", release.DefaultRepository, "The `repository` of the manager's image.")
	root       = flag.String("out", "_artifacts/release", "The `directory` of the local repository.")
	macOS      = flag.Bool("macos", true, "Build kubectl-b7 for macOS too.")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	name, err := release.ParseName(*version, *repository)
	if err != nil {
		return err
	}
	store, err := cache.Default()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	report := progress.To(os.Stdout)
	inputs, err := release.Gather(ctx, store, "bin", report)
	if err != nil {
		return err
	}
	if inputs.Plugins, err = os.MkdirTemp("", "kubectl-b7-"); err != nil {
		return err
	}
	defer os.RemoveAll(inputs.Plugins) //nolint:errcheck // What is left is in the temporary directory.
	inputs.LinuxOnly = !*macOS
	if err := release.BuildPlugins(ctx, inputs, name, report); err != nil {
		return err
	}
	var directory string
	err = report.Step(ctx, "Writing the release", func() (err error) {
		directory, err = release.Write(ctx, *root, name, inputs)
		return err
	})
	if err != nil {
		return err
	}
	var tarball string
	err = report.Step(ctx, "Packing the lab", func() (err error) {
		tarball, err = release.WriteLab(ctx, *root, name, "bin", inputs)
		return err
	})
	if err != nil {
		return err
	}
	fmt.Printf(`
The lab is in %s; docs/lab/install.md says how to unpack it.

The release is in %s.
Give the management cluster beskar7-manager.tar as %s.
Then set the variables that docs/operate/install.md lists, and run:

  bin/tools/clusterctl init --config %s --infrastructure beskar7
`, tarball, directory, name.Image(), filepath.Join(*root, release.ConfigFile))
	return nil
}
