package objectyaml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSubstitute(t *testing.T) {
	text, err := Substitute([]byte("${A:=0} ${B:=default} ${C} ${D} $(date) $A"), map[string]string{"A": "1", "C": "", "D": "$1 ${B}"})
	require.NoError(t, err)
	assert.Equal(t, "1 default  $1 ${B} $(date) $A", string(text))

	_, err = Substitute([]byte("${UNSET}"), nil)
	assert.ErrorContains(t, err, "UNSET")
}
