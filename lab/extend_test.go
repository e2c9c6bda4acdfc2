package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestACheckoutMakesWhatClustersNeedOnlyIfThatIsMissingOrOld(t *testing.T) {
	for name, test := range map[string]struct {
		change func(tools.Dir) error
		made   bool
	}{
		"whole":   {func(tools.Dir) error { return nil }, false},
		"minimal": {func(bin tools.Dir) error { return os.Remove(bin.Path(tools.CoreDNS)) }, true},
		"make demo has updated the core alone": {func(bin tools.Dir) error {
			return os.WriteFile(bin.Path(tools.Record(tools.CAPICore)), []byte("v2"), 0o600)
		}, true},
		"never set up": {func(bin tools.Dir) error { return os.RemoveAll(bin.Path("tools")) }, false},
		"installed": {func(bin tools.Dir) error {
			return os.Rename(bin.Path(tools.CoreDNS), bin.Path(tools.InstallMark))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := t.TempDir()
			bin := tools.Dir(filepath.Join(checkout, "bin"))
			for _, name := range tools.Required() {
				for _, path := range []string{bin.Path(name), bin.Path(tools.Record(name))} {
					require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
					require.NoError(t, os.WriteFile(path, []byte("v1"), 0o600))
				}
			}
			require.NoError(t, test.change(bin))

			// The checkout has no Makefile.
			err := fetchForClusters(t.Context(), bin, func(progress.Event) {})
			if test.made {
				assert.ErrorContains(t, err, "run `make setup GOALS=lab bin/tools/coredns` in "+checkout)
			} else {
				assert.NoError(t, err)
			}
		})
	}
}
