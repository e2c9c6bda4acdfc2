package machine

import (
	"context"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// checkSecret calls check, which reads a Secret from the API server, unless it has passed
// for this version of the Secret and this state of whatever else it looks at. The cache
// holds only a Secret's metadata, and each change of them wakes the machine.
func (p *pass) checkSecret(ctx context.Context, passed *sync.Map, name, state string, check func() error) error {
	key, secret := client.ObjectKeyFromObject(p.machine), token.SecretMetadata()
	if p.cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, secret) != nil {
		return check()
	}
	version := strings.Join([]string{string(p.machine.UID), string(secret.UID), secret.ResourceVersion, state}, "/")
	if last, _ := passed.Load(key); last == version {
		return nil
	}
	err := check()
	if err == nil {
		passed.Store(key, version)
	}
	return err
}
