package redfish

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// secretReads holds every probe and command at its first step, which is to read a Secret.
type secretReads struct {
	client.Reader
	mu    sync.Mutex
	names []string
}

func (s *secretReads) Get(ctx context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	s.mu.Lock()
	s.names = append(s.names, key.Name)
	s.mu.Unlock()
	<-ctx.Done()
	return ctx.Err()
}

// since returns the reads since the last call, once every worker waits.
func (s *secretReads) since() (names []string) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	names, s.names = s.names, nil
	return names
}

func TestSettledHostsTakeTurnsAndNoOtherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hosts = 1000
		reads := &secretReads{}
		pool := NewPool(reads, Proxy{}, logr.Discard())
		go func() { _ = pool.Start(t.Context()) }()
		observe := func(name, revision string, settled bool) {
			connection := infrav1.RedfishConnection{Address: "https://127.0.0.1", CredentialsSecretRef: name}
			pool.Observe(client.ObjectKey{Name: name}, Target{Connection: connection, Revision: revision, Settled: settled}, time.Hour, func() {})
		}
		observeAll := func(revision string) {
			for i := range hosts {
				observe(fmt.Sprint(i), revision, true)
			}
		}

		observeAll("1")
		assert.Len(t, reads.since(), settledProbeBurst)
		observe("new", "1", false)
		observe("999", "1", false)
		_, _ = pool.Do(client.ObjectKey{Name: "998"}, command("boot", nil))
		assert.ElementsMatch(t, []string{"new", "999", "998"}, reads.since())

		time.Sleep(time.Second) // The clock is the bubble's.
		assert.Len(t, reads.since(), settledProbeRate)
		time.Sleep(hosts / settledProbeRate * time.Second)
		assert.Len(t, reads.since(), hosts-settledProbeBurst-settledProbeRate-2)

		observeAll("2")
		assert.Len(t, reads.since(), settledProbeBurst+1, "after a change of their Secret, which also restarts the command")
	})
}
