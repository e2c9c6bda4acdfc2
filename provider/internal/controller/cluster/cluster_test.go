package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestThereAreNoMoreFailureDomainsThanAClusterTakes(t *testing.T) {
	hosts := make([]infrav1.PhysicalHost, 101)
	for i := range hosts {
		hosts[i].Labels = map[string]string{infrav1.ZoneLabel: fmt.Sprintf("rack-%03d", len(hosts)-i)}
	}
	domains := failureDomains(hosts)
	require.Len(t, domains, 100)
	assert.Equal(t, "rack-100", domains[99].Name)
}
