//go:build e2e && long

// Package firstrack_test follows the manual from a spreadsheet to a cluster.
package firstrack_test

import (
	"context"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/internal/filetest"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func TestTheFirstRackWordForWord(t *testing.T) {
	blocks := shellBlock.FindAllStringSubmatch(filetest.Read(t, suite.Checkout("docs", "operate", "first-rack.md")), -1)
	require.NotEmpty(t, blocks)
	start, opensShell := strings.CutSuffix(blocks[0][1], "b7lab exec -- bash\n")
	require.True(t, opensShell, "the first block must end in the lab's shell")
	var steps string
	for _, block := range blocks[1:] {
		steps += block[1]
	}

	require.NoError(t, suite.Lab().Down(t.Context()))
	t.Cleanup(func() { assert.NoError(t, suite.Lab().Down(context.Background())) })
	suite.SaveLogsOnFailure(t)
	dir := t.TempDir()
	var shown strings.Builder
	typeIn := func(script string, shell ...string) {
		cmd := suite.Exec(t, append(shell, "-ex", "-o", "pipefail", "-c", script)...)
		cmd.Env = append(os.Environ(), "B7LAB_NAME="+suite.LabName, "PATH="+suite.Checkout("bin")+":"+os.Getenv("PATH"), "XDG_CONFIG_HOME="+dir)
		cmd.Dir, cmd.Stdin, cmd.Stdout = dir, strings.NewReader("y\n"), io.MultiWriter(os.Stdout, &shown)
		cmd.Stderr = cmd.Stdout
		require.NoError(t, cmd.Run())
	}
	typeIn(start, "bash")
	sh := suite.Shell(dir)
	assert.Empty(t, sh.Run(t, "kubectl get physicalhosts,secrets -o name"))
	password := strings.TrimSpace(filetest.Read(t, dir, "bmc-password"))
	typeIn(steps, suite.Checkout("bin", "b7lab"), "exec", "--", "bash")

	assert.NotContains(t, shown.String(), password)
	for _, want := range []string{`Trust 2 certificates\?`, `2 BMCs will work`, `serialNumber: "D0-host-1"`, `Hardware reported`, `host-\d +busy +Ready +On +site-1-`} {
		assert.Regexp(t, want, shown.String())
	}
	typeIn("kubectl b7 describe host-0 host-1; kubectl b7 record host-0 -o sushy.json", suite.Checkout("bin", "b7lab"), "exec", "--", "bash")
	assert.Contains(t, shown.String(), "Image written")
	again := sh.Run(t, "kubectl b7 enroll -f rack.csv --credentials rack-1 --allow-addresses --pin-certificates")
	assert.Equal(t, 2, strings.Count(again, " unchanged"), again)
	sh.Run(t, "kubectl --kubeconfig site-1.kubeconfig wait nodes --all --for=condition=Ready --timeout=10m")
	assert.Empty(t, suite.Violations(t))
}
