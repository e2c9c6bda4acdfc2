package ramdisk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStoppedConsoleDoesNotStopTheOthers(t *testing.T) {
	unread, stopped, err := os.Pipe()
	require.NoError(t, err)
	defer unread.Close()
	defer stopped.Close()
	working, err := os.Create(filepath.Join(t.TempDir(), "ttyS0"))
	require.NoError(t, err)
	defer working.Close()

	moreThanAPipeHolds := bytes.Repeat([]byte("x"), 2<<20)
	go (&Console{terminals: []*os.File{stopped, working}}).Println(string(moreThanAPipeHolds))
	assert.Eventually(t, func() bool {
		info, err := working.Stat()
		return err == nil && info.Size() > int64(len(moreThanAPipeHolds))
	}, 15*time.Second, 10*time.Millisecond)
}
