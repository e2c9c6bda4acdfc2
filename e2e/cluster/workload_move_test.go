//go:build e2e

package cluster_test

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

// TestMove starts a cluster, unless TestExampleCluster has left it one.
func TestMove(t *testing.T) {
	suite.Watch(t)
	var out bytes.Buffer
	cmd := suite.Command(t, "run", "--reports", suite.Checkout("_artifacts", "runs", t.Name()), "move")
	cmd.Stdout = io.MultiWriter(os.Stdout, &out)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Run())

	for _, row := range []string{
		`Management cluster +mgmt +target +mgmt +mgmt`,
		`host-\d +Ready +Ready +Ready +Ready`,
		`host-\d Secrets +3 of 3 +3 of 3 +2 of 3 +3 of 3`,
		`host-\d BMC +RedfishConnected +RedfishConnected +MissingCredentials +RedfishConnected`,
		// A free host has a report too.
		`host-\d +Available +Available +Available +Available\n.*\nhost-\d report( +[0-9a-f]{8}){4}`,
		`Machine example-\S+( +Running){4}`,
		`Node boot ID( +[0-9a-f]{8}){4}`,
		`host-\d resets( +0){4}`, `host-\d BMC writes( +0){4}`, `host-\d downloads( +0){4}`,
	} {
		assert.Regexp(t, "(?m)^"+row+"$", out.String())
	}
	assert.Empty(t, suite.NewShell(t).Run(t, "kubectl --context=target get physicalhosts,secrets,clusters --output=name"))
}
