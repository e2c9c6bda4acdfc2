package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func table(t *testing.T, results string) (string, error) {
	path := filetest.Write(t, t.TempDir()+"/bench.txt", results)
	var out strings.Builder
	err := run([]string{path}, &out)
	return out.String(), err
}

func TestEachRowIsMetMissedOrNotMeasured(t *testing.T) {
	out, err := table(t, "goos: linux\nBenchmarkFleet\n"+
		"BenchmarkFleet/large-2 \t 1\t 10.00 enroll-s\t 140 provision-s\t 0 settled-writes\t 0.5 settled-cpu-%\n"+
		"BenchmarkFleet/large-2 \t 1\t 12.00 enroll-s\t 160 provision-s\r\n"+
		"BenchmarkSparseImage/qcow2-2 \t 1\t 20 qemu-img-s\t 10 writer-s\nBenchmarkSparseImage/zstd-2 \t 1\t 10 qemu-img-s\t 8 writer-s\n"+
		"BenchmarkFleet/replay \t 1\t 100 provision-s\nPASS\n")
	require.NoError(t, err)
	for _, row := range []string{
		`to Available +11.0 s +20 s +met`, `machines to Provisioned +150.0 s +100 s +MISSED`, `their writes +1.50 times +1.3 times +MISSED`,
		`healthy host +- +1.2 times +not measured`, `fleet: writes +0 +0 +met`, `a core +0.5% +2% +met`,
		`against qemu-img +0.50 times +0.7 times +met`, `from zstd +0.80 times +0.7 times +MISSED`,
	} {
		assert.Regexp(t, row+"\n", out)
	}
}

func TestAFileWithNoResultIsAnError(t *testing.T) {
	_, err := table(t, "PASS\n")
	assert.ErrorContains(t, err, "matches no benchmark")
}
