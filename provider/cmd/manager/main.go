// Command manager is the Beskar7 infrastructure provider for Cluster API.
package main

import (
	"fmt"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/beskar7-lab/beskar7/provider/internal/manager"
)

func main() {
	if err := manager.Main(ctrl.SetupSignalHandler(), os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "manager:", err)
		os.Exit(1)
	}
}
