// Command b7lab runs a bare-metal Cluster API lab on one Linux machine.
package main

import (
	"os"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
