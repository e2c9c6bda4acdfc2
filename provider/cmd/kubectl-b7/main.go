// Command kubectl-b7 is the kubectl plugin for a rack's first hour. docs/operate/kubectl-b7.md describes it.
//
// Like the manager, it reads the certificates with a negative serial number that some BMCs have.
//
//go:debug x509negativeserial=1
package main

import (
	"context"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // For the kubeconfigs that kubectl takes.

	"github.com/beskar7-lab/beskar7/provider/internal/plugin"
)

// version is set by the linker in a release.
var version = "development build"

func main() {
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(plugin.Main(context.Background(), version, os.Args[1:], streams))
}
