// Command manager is the Beskar7 infrastructure provider for Cluster API.
//
// Go refuses a certificate with a negative serial number, even one that it is
// not to verify. Self-signed ones, as BMCs have, are known for them.
//
//go:debug x509negativeserial=1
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
