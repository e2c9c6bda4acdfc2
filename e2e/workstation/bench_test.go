//go:build e2e

package workstation_test

import (
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// BenchmarkSaveToReconcile times a one-line change in two ways: through go build
// alone, and from saving it under Tilt until the new manager has written to a host.
func BenchmarkSaveToReconcile(b *testing.B) {
	suite.Start(b, ownLab)
	plain, watched := copyTree(b), copyTree(b)
	build := func() {
		cmd := suite.Exec(b, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "manager", "./provider/cmd/manager")
		// As Tilt has it compiled.
		cmd.Dir, cmd.Env = string(plain), append(cmd.Environ(), "CGO_ENABLED=0", "GOGC=400")
		suite.Run(b, 0, cmd)
	}
	build()
	tilt := tiltUp(b, watched)
	tilt.waitForFirstBuilds(b)

	var building, saving time.Duration
	for b.Loop() {
		message := rand.Text() // No cache has seen it.
		began := plain.save(b, hostMessage, strconv.Quote(message))
		build()
		building += time.Since(began)

		began = watched.save(b, hostMessage, strconv.Quote(message))
		waitForMessage(b, "host-1", message)
		saving += time.Since(began)
		tilt.waitForBuild(b, "manager", began, "ok")
	}
	each := func(total time.Duration) float64 { return total.Seconds() / float64(b.N) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(each(building), "go-build-sec/op")
	b.ReportMetric(each(saving), "save-to-reconcile-sec/op")
	b.ReportMetric(each(saving-building), "extra-sec/op")
	b.ReportMetric(saving.Seconds()/building.Seconds(), "x-go-build")
	b.Logf("A save takes %.1f s more than go build (target: at most 3 s).", each(saving-building))
}
