//go:build e2e

package workstation_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// BenchmarkRelease times a default host from the deletion of its Machine, through the
// shutdown of its OS and the erase of its disk, until it is Available.
func BenchmarkRelease(b *testing.B) {
	const host, name = "host-0", "released"
	suite.Start(b, ownLab)
	var took time.Duration
	for b.Loop() {
		mark := rand.Text()
		require.NoError(b, suite.Lab().CreateMachine(context.Background(), lab.Machine{Name: name, Host: host, UserData: mark + "\n"}))
		suite.WaitForConsole(b, host, 0, mark+"\n+tiny: ready\n")

		began := time.Now()
		kubectl(b, "delete", "machine", name, "--wait=false")
		kubectl(b, "wait", "physicalhost", host, "--for=jsonpath={.status.state}=Available", "--timeout="+suite.ReleaseTimeout.String())
		took += time.Since(began)

		kubectl(b, "wait", "physicalhost", host, "--for=condition=HostCleaned", "--timeout=0")
		kubectl(b, "delete", "cluster/"+name, "secret/"+name+"-bootstrap")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds()/float64(b.N), "release-s")
}
