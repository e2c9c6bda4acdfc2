//go:build e2e

package chaos_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// testCase is a scenario in junit.xml.
type testCase struct {
	Name    string  `xml:"name,attr"`
	Failure *string `xml:"failure"`
	Error   *string `xml:"error"`
	Skipped *string `xml:"skipped"`
}

func readReport(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func readCase(t *testing.T, dir, name string) testCase {
	var junit struct {
		Cases []testCase `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(readReport(t, dir, "junit.xml")), &junit))
	i := slices.IndexFunc(junit.Cases, func(c testCase) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, "the report lacks %s", name)
	return junit.Cases[i]
}

func TestScenarios(t *testing.T) {
	testBuiltIn(t, suite.Checkout("_artifacts"), placements, "--parallel", "10")
}

// testBuiltIn has a feature for each built-in scenario. Those that RUN picks share one
// b7lab run, in which they overlap.
func testBuiltIn(test *testing.T, reports string, places map[string]placement, flags ...string) {
	list, err := suite.Command(test, "run", "--list").Output()
	require.NoError(test, err)
	args := runArgs(test, reports, flags...)
	var run sync.Once
	var names []string
	var scenarios []features.Feature
	for line := range strings.Lines(string(list)) {
		name := strings.Fields(line)[0]
		arg := place(test, name, places[name])
		names = append(names, name)
		scenarios = append(scenarios, features.New(name).Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			args = append(args, arg)
			t.Parallel() // This returns when every feature has added its scenario.
			return ctx
		}).Assess("passes", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
			run.Do(func() {
				cmd := suite.Command(test, args...)
				cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
				assert.NoError(test, cmd.Run())
				labIsClean(ctx, test, cfg)
			})
			result := readCase(t, reports, name)
			if result.Failure != nil {
				t.Fatal(*result.Failure)
			}
			assert.Equal(t, testCase{Name: name}, result)
			return ctx
		}).Feature())
	}
	require.Subset(test, names, append(slices.Collect(maps.Keys(placements)), "cycle"), "b7lab run --list lacks a scenario")
	testenv.Test(test, scenarios...)
}

// placements says where make lab-e2e runs a built-in scenario. One that is not listed
// runs on the VMs that it names, of those in e2e/testdata/lab.yaml.
//
// Simulated hosts suit a scenario that tests only the controllers. Scenarios on
// different hosts overlap, so the VMs are given about the same amount of work.
var placements = map[string]placement{
	"apiserver-down-mid-deploy": simulated,
	"bmc-down-at-release":       simulated,
	"bmc-down-before-boot":      simulated,
	"bmc-hung":                  simulated,
	"bmc-killed-mid-erase":      simulated,
	"bmc-killed-with-medium":    simulated,
	"bmc-password-rotated":      simulated,
	"bmc-swapped":               simulated,
	"deployment-timeout":        simulated,
	"inspection-timeout":        simulated,
	"manager-killed-mid-deploy": simulated,
	"power-cut-mid-erase":       simulated,

	"image-cut": onVM(1),
	"reboot":    onVM(1),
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

// hostPattern matches a VM's name or its BMC's address.
var hostPattern = regexp.MustCompile(`\b(?:host-(\d+)|10\.78\.0\.1(\d\d))\b`)

// place returns the argument for b7lab run that runs a built-in scenario on other hosts.
func place(t *testing.T, scenario string, next placement) string {
	if next == nil {
		return scenario
	}
	names, bmcs := map[int]string{}, map[int]string{}
	text := hostPattern.ReplaceAllStringFunc(suite.B7lab(t, 0, "run", "--print", scenario), func(found string) string {
		parts := hostPattern.FindStringSubmatch(found)
		n, err := strconv.Atoi(parts[1] + parts[2])
		require.NoError(t, err)
		if names[n] == "" {
			names[n], bmcs[n] = next()
		}
		if parts[1] != "" {
			return names[n]
		}
		return bmcs[n]
	})
	require.NotEmpty(t, names, "%s names no host", scenario)
	// The file stays, since a failure names its lines.
	path := filepath.Join(suite.Reports(t), scenario+".yaml")
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}
