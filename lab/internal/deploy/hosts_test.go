package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestAHostHasItsOwnLabelsBesideTheLabs(t *testing.T) {
	objects := Host{Name: "host-0", Zone: "rack-9", Labels: map[string]string{"pool": "big"}}.objects()
	assert.Equal(t, map[string]string{HostLabel: "host-0", infrav1.ZoneLabel: "rack-9", "pool": "big"}, objects[1].GetLabels())
}
