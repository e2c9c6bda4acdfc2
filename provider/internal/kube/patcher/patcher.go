// Package patcher writes the objects of one controller with optimistic locks,
// and remembers which cached versions those writes have made out of date.
package patcher

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// remembered is how many versions of an object are kept: more than one pass writes.
const remembered = 4

// Patcher writes objects of one kind. It is safe for concurrent use.
type Patcher struct {
	client client.Client

	mu         sync.Mutex
	superseded map[client.ObjectKey][]string
}

// New returns a Patcher that writes through c.
func New(c client.Client) *Patcher {
	return &Patcher{client: c, superseded: map[client.ObjectKey][]string{}}
}

// Edit writes what change does to the metadata and spec of obj, if anything.
// It fails with a conflict unless obj is the latest version. On success obj is
// the new version; on failure it keeps the change.
func (p *Patcher) Edit(ctx context.Context, obj client.Object, change func()) error {
	return p.write(obj, change, func(patch client.Patch) error { return p.client.Patch(ctx, obj, patch) })
}

// EditStatus is Edit for the status of obj.
func (p *Patcher) EditStatus(ctx context.Context, obj client.Object, change func()) error {
	return p.write(obj, change, func(patch client.Patch) error { return p.client.Status().Patch(ctx, obj, patch) })
}

func (p *Patcher) write(obj client.Object, change func(), send func(client.Patch) error) error {
	obj.SetManagedFields(nil) // They are a third of what would be copied, compared and encoded.
	before := obj.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	if err := send(client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	if version := before.GetResourceVersion(); version != obj.GetResourceVersion() {
		key := client.ObjectKeyFromObject(obj)
		p.mu.Lock()
		defer p.mu.Unlock()
		versions := p.superseded[key]
		p.superseded[key] = append(versions[max(0, len(versions)-remembered+1):], version)
	}
	return nil
}

// Stale reports whether obj is a version that this Patcher has replaced. A
// reconcile can skip it: its writes would conflict, and the newer version will
// bring another reconcile when it reaches the cache.
func (p *Patcher) Stale(obj client.Object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.superseded[client.ObjectKeyFromObject(obj)], obj.GetResourceVersion())
}

// Forget drops what is remembered of an object that no longer exists.
func (p *Patcher) Forget(key client.ObjectKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.superseded, key)
}

// Retry repeats an attempt that lost to another writer, for about a second in
// all. client-go's RetryOnConflict is not used because it returns nil for an attempt
// that ran into its deadline, so a write that never happened would be confirmed.
func Retry(attempt func() error) (err error) {
	_ = wait.ExponentialBackoff(wait.Backoff{Steps: 10, Duration: 2 * time.Millisecond, Factor: 2, Jitter: 0.5}, func() (bool, error) {
		err = attempt()
		return !apierrors.IsConflict(err), nil
	})
	return err
}
