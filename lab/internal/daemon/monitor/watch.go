package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// retryInterval is short so that, after an outage, the lab is back before the
	// provider is. An informer would back off, and would hide what it had missed.
	retryInterval = 250 * time.Millisecond
	listTimeout   = 30 * time.Second
)

// change is a version of an object.
type change struct {
	gone bool
	// afterGap is set where earlier versions may have been missed.
	afterGap bool
	// arrivedIn names the cluster, for the first version of a copy that counts.
	arrivedIn string
}

// watcher sees every version of the objects of one kind in the default namespace.
type watcher[T client.Object] struct {
	client client.WithWatch
	list   client.ObjectList
	take   func(T, change)

	known   map[string]T
	version string
}

// startWatcher returns after the first list, and then watches until ctx ends.
func startWatcher[T client.Object](ctx context.Context, c client.WithWatch, list client.ObjectList, take func(T, change)) error {
	w := &watcher[T]{client: c, list: list, take: take}
	if err := w.relist(ctx); err != nil {
		return err
	}
	// A stream that has merely run out is continued at once.
	go wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if w.version != "" || w.relist(ctx) == nil {
			w.watch(ctx)
		}
	}, retryInterval)
	return nil
}

func (w *watcher[T]) relist(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list := w.list.DeepCopyObject().(client.ObjectList)
	if err := w.client.List(ctx, list, client.InNamespace(metav1.NamespaceDefault)); err != nil {
		return err
	}
	present := map[string]T{}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		present[item.(T).GetName()] = item.(T)
		return nil
	})
	for name, object := range w.known {
		if now, found := present[name]; !found || now.GetUID() != object.GetUID() {
			w.take(object, change{gone: true, afterGap: true})
		}
	}
	// An object on its way out goes before one that may have taken its place.
	for _, leaving := range []bool{true, false} {
		for name, object := range present {
			was, found := w.known[name]
			if (object.GetDeletionTimestamp() != nil) == leaving && (!found || was.GetResourceVersion() != object.GetResourceVersion()) {
				w.take(object, change{afterGap: true})
			}
		}
	}
	w.known, w.version = present, list.GetResourceVersion()
	return err
}

// watch returns when the stream ends. It clears the version if it cannot be continued.
func (w *watcher[T]) watch(ctx context.Context) {
	stream, err := w.client.Watch(ctx, w.list, &client.ListOptions{
		Namespace: metav1.NamespaceDefault,
		Raw:       &metav1.ListOptions{ResourceVersion: w.version, AllowWatchBookmarks: true},
	})
	if err != nil {
		w.version = ""
		return
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			w.version = ""
			return
		}
		w.version = object.GetResourceVersion()
		switch event.Type {
		case watch.Added, watch.Modified:
			w.known[object.GetName()] = object
			w.take(object, change{})
		case watch.Deleted:
			delete(w.known, object.GetName())
			w.take(object, change{gone: true})
		}
	}
}

// copies merges the versions of an object that is in two clusters during a
// move. Only the copy that arrived last counts.
type copies[T client.Object] struct {
	mu sync.Mutex
	// byName has each object's copies in the order of their arrival.
	byName map[string][]copyIn[T]
}

type copyIn[T client.Object] struct {
	cluster string
	object  T
}

// from returns the function that takes one cluster's versions, and passes on those that count.
func (c *copies[T]) from(cluster string, take func(T, change)) func(T, change) {
	return func(object T, update change) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.byName == nil {
			c.byName = map[string][]copyIn[T]{}
		}
		name := object.GetName()
		all := c.byName[name]
		i := slices.IndexFunc(all, func(other copyIn[T]) bool { return other.cluster == cluster })
		if i < 0 {
			i, all, update.arrivedIn = len(all), append(all, copyIn[T]{cluster: cluster}), cluster
		}
		all[i].object = object
		counts := i == len(all)-1
		if update.gone {
			all = slices.Delete(all, i, i+1)
		}
		if c.byName[name] = all; len(all) == 0 {
			delete(c.byName, name)
		}
		switch {
		case !counts:
		case update.gone && len(all) > 0:
			// A move that was undone.
			older := all[len(all)-1]
			take(older.object, change{afterGap: true, arrivedIn: older.cluster})
		default:
			take(object, update)
		}
	}
}
