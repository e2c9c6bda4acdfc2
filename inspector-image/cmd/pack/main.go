// Command pack writes the kernel, the ramdisk and the ISO that boot an inspector program:
//
//	go run ./inspector-image/cmd/pack [-full] PROGRAM DIR
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/beskar7-lab/beskar7/inspector-image/image"
	"github.com/beskar7-lab/beskar7/internal/cache"
)

var full = flag.Bool("full", false, "Pack the drivers and firmware of real servers, not only virtio's.")

func main() {
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("name the program and a directory, as in: pack -full bin/inspector /srv/inspector")
	}
	store, err := cache.Default()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(args[1], 0o755); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return image.Write(ctx, string(store), args[0], args[1], *full)
}
