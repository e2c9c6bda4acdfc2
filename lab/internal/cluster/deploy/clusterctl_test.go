package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSubstitute(t *testing.T) {
	assert.Equal(t, "1 default  $1 ${B} $(date) $A",
		string(Substitute([]byte("${A:=0} ${B:=default} ${C} ${D} $(date) $A"), map[string]string{"A": "1", "D": "$1 ${B}"})))
}
