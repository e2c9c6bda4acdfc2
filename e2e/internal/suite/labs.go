//go:build e2e

package suite

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
)

// Shared is the lab of most suites. Their tests leave it as they found it, so it is
// started once for all of them.
var Shared = lab.Config{File: Checkout("e2e", "testdata", "lab.yaml"), Clusters: 1}

// shareVariable is set by Make, which ends the lab before the first suite and after the last.
const shareVariable = "E2E_SHARE_LAB"

var (
	// wanted is the lab of the test that runs, or nil in a suite that starts its own.
	wanted *lab.Config
	// started is the lab that this suite last started, and startErr how that went.
	started  *lab.Config
	startErr error
)

// Main runs a suite's tests in a lab. The first Start or Watch starts it, so a suite
// of which RUN picks no test costs no time.
func Main(m *testing.M, config lab.Config) {
	wanted = &config
	status := m.Run()
	// After a failure, the lab may not be fit for the next suite.
	if started != nil && (status != 0 || !outlivesSuite(*started)) {
		if err := Lab().Down(context.Background()); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

func outlivesSuite(config lab.Config) bool {
	return config == Shared && os.Getenv(shareVariable) != ""
}

// UseLab gives a test another lab than its suite's. Call it before Start or Watch.
func UseLab(t testing.TB, config lab.Config) {
	usual := wanted
	wanted = &config
	t.Cleanup(func() { wanted = usual })
}

// Start returns when the test's lab runs.
func Start(t testing.TB) {
	if wanted != nil && (started == nil || *started != *wanted) {
		inherited := started == nil && outlivesSuite(*wanted)
		started, startErr = wanted, start(context.Background(), *wanted, inherited)
	}
	require.NoError(t, startErr)
}

// start ends any other lab first: a run that was killed may have left its own.
func start(ctx context.Context, config lab.Config, inherited bool) error {
	if !inherited {
		if err := Lab().Down(ctx); err != nil {
			return err
		}
	}
	err := Lab().Up(ctx, config)
	if err != nil {
		SaveLogs("up")
	}
	return err
}
