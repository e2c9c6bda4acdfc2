package labfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func manyLabels(count int) string {
	var pairs []string
	for i := range count {
		pairs = append(pairs, fmt.Sprintf("k%d: v", i))
	}
	return "labels: {" + strings.Join(pairs, ", ") + "}"
}

func TestWhatIsPastALimitIsOneShortProblem(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for text, want := range map[string]string{
		"hosts: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000): "nested more than 100 deep",
		"hosts: [{count: 100, " + manyLabels(maxLabels+1) + "}]":          "a host can have at most 256 labels",
		"preload: [" + strings.Repeat("a.tar, ", maxArchives+1) + "]":     "preload can have at most 256 archives",
		"osImage: " + long:                         "osImage is 5000 bytes long; use at most 4096",
		"hosts: [{labels: {a: " + long + "}}]":     "a cannot be",
		"hosts: [{labels: {? " + long + ": v}}]":   "cannot name a label",
		"hosts: [{disks: " + long + "}]":           "disks cannot be",
		"hosts: [{firmware: " + long[:4000] + "}]": "unknown firmware",
		"? " + long + "\n: 1":                      "unknown key",
	} {
		_, err := parse("lab.yaml", []byte(text))
		require.Error(t, err, want)
		require.Less(t, len(err.Error()), 300, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestAnItemIsReadOnceForAllItsHosts(t *testing.T) {
	allocations := func(count int) float64 {
		text := fmt.Appendf(nil, "hosts: [{count: %d, disks: [%s]}]", count, strings.Repeat("{sizeGiB: 1}, ", 16))
		return testing.AllocsPerRun(1, func() {
			_, err := parse("lab.yaml", text)
			require.NoError(t, err)
		})
	}
	assert.Less(t, allocations(100), 5*allocations(1))
}
