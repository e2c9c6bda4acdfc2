//go:build e2e

package cluster_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// TestExampleCluster leaves its cluster to TestMove, which would else start its own.
func TestExampleCluster(t *testing.T) {
	suite.Watch(t)
	sh := suite.NewShell(t)
	sh.Run(t, "b7lab example cluster | kubectl apply -f -")
	sh.AwaitCluster("example", 1)
	sh.Run(t, "kubectl wait kubeadmcontrolplane/example --for=condition=Available --timeout=5m")
	for _, context := range []string{lab.MgmtCluster, lab.TargetCluster} {
		sh.AwaitPods("--context="+context, "capi-controller-manager", "capi-kubeadm-bootstrap", "capi-kubeadm-control-plane", "capb7")
	}
	t.Run("the node's console takes commands", func(t *testing.T) {
		node := sh.Run(t, "kubectl get machines --output=jsonpath={.items[0].status.nodeRef.name}")
		keyboard, keys := io.Pipe()
		var screen syncBuffer
		console := suite.Command(t, "console", node)
		console.Stdin, console.Stdout, console.Stderr = keyboard, &screen, &screen
		require.NoError(t, console.Start())
		_, err := io.WriteString(keys, "echo answer-$((6 * 7))\n")
		require.NoError(t, err)
		suite.Eventually(t, suite.ProvisionTimeout, func(t *assert.CollectT) { assert.Contains(t, screen.String(), "answer-42") })
		_, err = io.WriteString(keys, "\x1d")
		require.NoError(t, errors.Join(err, keys.Close(), console.Wait()))
	})
}

type syncBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, data...)
	return len(data), nil
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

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
