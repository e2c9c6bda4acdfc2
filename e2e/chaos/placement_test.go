//go:build e2e

package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// placements says where make lab-e2e runs a built-in scenario. One that is not listed
// runs on the VMs that it names, of those in e2e/testdata/lab.yaml.
//
// Simulated hosts suit a scenario that judges only the controllers. Scenarios on
// different hosts overlap, so the VMs are given about the same amount of work.
var placements = map[string]placement{
	"apiserver-down-mid-deploy": simulated,
	"bmc-down-at-release":       simulated,
	"bmc-down-before-boot":      simulated,
	"bmc-hung":                  simulated,
	"bmc-password-rotated":      simulated,
	"bmc-swapped":               simulated,
	"manager-killed-mid-deploy": simulated,

	"image-cut": onVM(1),
}

// placement returns the name and the BMC's IP address of the host that stands in for
// one of a scenario's. It is asked once for each.
type placement func() (name, bmc string)

// onVM is for a scenario with one host.
func onVM(n int) placement {
	return func() (string, string) { return fmt.Sprint("host-", n), fmt.Sprint("10.78.0.", 100+n) }
}

var nextSim int

// simulated takes every fifth simulated host in turn, since those have no quirks.
func simulated() (string, string) {
	n := nextSim
	nextSim = (n + 5) % 60
	return fmt.Sprint("sim-", n), fmt.Sprint("10.78.128.", 1+n)
}

// mention matches a VM's name or its BMC's address.
var mention = regexp.MustCompile(`\b(?:host-(\d+)|10\.78\.0\.1(\d\d))\b`)

// placed returns the argument for b7lab run that runs a built-in scenario in its place.
func placed(t *testing.T, scenario string) string {
	place, listed := placements[scenario]
	if !listed {
		return scenario
	}
	names, bmcs := map[int]string{}, map[int]string{}
	text := mention.ReplaceAllStringFunc(suite.B7lab(t, 0, "run", "--print", scenario), func(found string) string {
		parts := mention.FindStringSubmatch(found)
		n, err := strconv.Atoi(parts[1] + parts[2])
		require.NoError(t, err)
		if names[n] == "" {
			names[n], bmcs[n] = place()
		}
		if parts[1] != "" {
			return names[n]
		}
		return bmcs[n]
	})
	// The file stays, since a failure names its lines.
	path := filepath.Join(reports(t), scenario+".yaml")
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}
