package release

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestProgramsThatCouldNotStartAreRefusedBeforeAnyDownload(t *testing.T) {
	static, dynamic := tool(t, "clusterctl"), "/bin/sh"
	for _, c := range []struct{ manager, inspector, want string }{
		{"absent", static, "manager: no such file"},
		{dynamic, static, "manager is not a static x86-64 program"},
		{static, dynamic, "inspector is not a static x86-64 program"},
	} {
		bin := tools.Dir(t.TempDir())
		require.NoError(t, os.Symlink(c.manager, bin.Path(tools.Manager)))
		require.NoError(t, os.Symlink(c.inspector, bin.Path(tools.Inspector)))
		// No cache can be made there, so nothing is downloaded even if the check fails.
		_, err := Gather(t.Context(), cache.Dir(filepath.Join(os.DevNull, "cache")), bin, progress.To(io.Discard))
		assert.ErrorContains(t, err, c.want)
		assert.ErrorContains(t, err, "run `make release`")
	}
}
