package labclient

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

type answeringLab struct{ Lab }

func (answeringLab) Name() string                                   { return "default" }
func (answeringLab) Status(context.Context) (lab.Status, error)     { return lab.Status{}, nil }
func (answeringLab) Exec(context.Context, lab.Command) (int, error) { return 0, nil }

func TestARunLeavesTheNextLabOfItsNameAlone(t *testing.T) {
	ctx, socket := t.Context(), filepath.Join(t.TempDir(), "socket")
	require.NoError(t, os.WriteFile(socket, nil, 0o600))
	require.NoError(t, os.Chtimes(socket, time.Time{}, time.Now().Add(-time.Minute)))
	same, err := pin(answeringLab{}, socket)
	require.NoError(t, err)
	_, err = same.Status(ctx)
	require.NoError(t, err)

	require.NoError(t, os.Remove(socket))
	require.NoError(t, os.WriteFile(socket, nil, 0o600))
	_, statusErr := same.Status(ctx)
	_, execErr := same.Exec(ctx, lab.Command{})
	_, dialErr := same.dial(ctx, "tcp", "127.0.0.1:1")
	for _, err := range []error{statusErr, execErr, dialErr, same.send(ctx, control.Request{Op: control.Fault}, nil)} {
		require.ErrorContains(t, err, "that this run began in")
		assert.True(t, IsLost(err))
	}
}
