package token

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Recent spares the host controller a request on each pass that has no signal to
// check. What it returns may be out of date: good for the mirror and for locked
// writes, but never to authenticate anything. Its zero value is empty.
type Recent struct{ byHost sync.Map }

type recent struct {
	secret *corev1.Secret
	// watched is the version that the watch showed before the Secret was read.
	watched string
}

// Put notes credentials that were read while the watch showed a version of their Secret.
func (r *Recent) Put(c *Credentials, watched string) {
	secret := c.secret.DeepCopy()
	secret.ManagedFields = nil // An update that has none leaves them as they are.
	r.byHost.Store(client.ObjectKeyFromObject(c.host), recent{secret, watched})
}

// Get returns nil unless it has credentials at least as new as the version that the watch shows.
func (r *Recent) Get(host *infrav1.PhysicalHost, watched string) *Credentials {
	stored, ok := r.byHost.Load(client.ObjectKeyFromObject(host))
	if !ok {
		return nil
	}
	last := stored.(recent)
	secret := last.secret
	if watched != last.watched && watched != secret.ResourceVersion || !metav1.IsControlledBy(secret, host) {
		return nil
	}
	return &Credentials{host: host, secret: secret}
}

// Forget drops what is noted for a host.
func (r *Recent) Forget(host client.ObjectKey) { r.byHost.Delete(host) }

// SecretMetadata returns the form in which the manager's cache holds a Secret.
func SecretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}
