package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHostNamesAreDistinctLabels(t *testing.T) {
	long := strings.Repeat("a", 63)
	for _, simple := range []string{"a", "host-0", "007", long} {
		assert.Equal(t, simple, HostName(simple))
	}
	hosts := map[string]string{}
	for _, host := range []string{"a", "a.rack1", "a.rack2", "a-rack1", "a.b-c", "a-b.c", long, long + "b", long + "c", long + ".b"} {
		name := HostName(host)
		assert.Regexp(t, `^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, name)
		assert.NotContains(t, hosts, name, host)
		hosts[name] = host
	}
}
