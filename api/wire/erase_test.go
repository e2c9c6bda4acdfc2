package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestModesAndDebtsRoundTrip(t *testing.T) {
	owing := requiredParams()
	owing.EraseOwed = true
	lines := map[string]wire.Params{requiredLine + " beskar7.erase-owed=1": owing}
	// An unknown mode must arrive, so that the inspector can stop.
	for _, mode := range []wire.Mode{"inspect", "clean", "erase", "future"} {
		lines["beskar7.api=https://localhost:8082 beskar7.namespace=ns beskar7.host=h beskar7.token=secret beskar7.mode="+string(mode)+" beskar7.ca=Q0E="] = wire.Params{
			API: "https://localhost:8082", Namespace: "ns", Host: "h", Token: "secret", Mode: mode, CA: []byte("CA"),
		}
	}
	for want, params := range lines {
		line, err := params.KernelLine()
		require.NoError(t, err)
		assert.Equal(t, want, line)
		parsed, err := wire.ParseKernelLine(line)
		require.NoError(t, err)
		assert.Equal(t, params, parsed)
	}
}

func TestAModeIsNeverSentWithATarget(t *testing.T) {
	params := requiredParams()
	params.Mode = wire.ModeErase
	_, err := params.KernelLine()
	assert.ErrorContains(t, err, "must name no image")
}
