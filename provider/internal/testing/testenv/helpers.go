package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespace creates a namespace for one test. Nothing here deletes namespaces or
// collects garbage, so its objects stay until the control plane stops.
func (e *Env) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, e.Client.Create(t.Context(), namespace))
	return namespace.Name
}

// FreeAddress returns a loopback host:port on which nothing listens. The host is
// random, so that no other test's connection takes the port in the meantime.
func FreeAddress(t testing.TB) string {
	t.Helper()
	host := fmt.Sprintf("127.%d.%d.%d:0", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host)
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}
