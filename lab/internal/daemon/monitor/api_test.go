package monitor

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

var errDown = errors.New("connection refused")

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

// api is an API server, in a synctest bubble, that its readers can lose.
type api struct {
	t *testing.T
	// store is for writers, and reader for the monitor.
	store, reader client.WithWatch

	mu      sync.Mutex
	down    bool
	lists   int
	streams []*watch.RaceFreeFakeWatcher
	// from has the version at which each stream was to begin.
	from []string
}

func withAPI(t *testing.T, test func(*testing.T, *api)) {
	synctest.Test(t, func(t *testing.T) {
		scheme := runtime.NewScheme()
		require.NoError(t, errors.Join(corev1.AddToScheme(scheme), infrav1.AddToScheme(scheme)))
		a := &api{t: t, store: fake.NewClientBuilder().WithScheme(scheme).Build()}
		a.reader = interceptor.NewClient(a.store, interceptor.Funcs{List: a.list, Watch: a.watch})
		test(t, a)
	})
}

func (a *api) list(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down {
		return errDown
	}
	a.lists++
	defer list.SetResourceVersion("listed")
	return c.List(ctx, list, options...)
}

func (a *api) watch(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down {
		return nil, errDown
	}
	stream, err := c.Watch(ctx, list, options...)
	if err == nil {
		context.AfterFunc(ctx, stream.Stop)
		a.streams = append(a.streams, stream.(*watch.RaceFreeFakeWatcher))
		a.from = append(a.from, (&client.ListOptions{}).ApplyOptions(options).Raw.ResourceVersion)
	}
	return stream, err
}

// settle lets every watcher retry, and deal with all that it has got.
func (a *api) settle() {
	<-time.After(2 * retryInterval)
	synctest.Wait()
}

func (a *api) must(err error) {
	a.t.Helper()
	require.NoError(a.t, err)
	a.settle()
}

func (a *api) create(object client.Object) { a.must(a.store.Create(a.t.Context(), object)) }
func (a *api) update(object client.Object) { a.must(a.store.Update(a.t.Context(), object)) }
func (a *api) delete(object client.Object) { a.must(a.store.Delete(a.t.Context(), object)) }

func (a *api) setDown(down bool) {
	a.mu.Lock()
	a.down = down
	for _, stream := range a.streams {
		stream.Stop()
	}
	a.mu.Unlock()
	a.settle()
}

func (a *api) monitor() *Monitor {
	w := New(noLab{}, io.Discard)
	a.must(w.WatchCluster(a.t.Context(), "mgmt", a.reader))
	return w
}
