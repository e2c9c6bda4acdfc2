//go:build e2e && long

package cluster_test

import (
	"errors"
	"io"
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
