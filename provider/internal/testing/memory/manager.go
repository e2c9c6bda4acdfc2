package memory

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

var scheme = sync.OnceValue(fixture.Scheme)

// Manager is enough of a manager to set up one controller, just as the product
// does it. It starts nothing: the test calls Reconcile.
type Manager struct {
	manager.Manager
	reconcile.Reconciler
	// Events are those that the controller has recorded.
	Events []Event

	live  client.Client
	cache cacheReader
}

// Event is a Kubernetes event.
type Event struct{ Object, Type, Reason, Note string }

// Manager returns a manager whose requests are made in the name of actor.
func (a *API) Manager(actor string) *Manager {
	return &Manager{live: a.Client(actor), cache: cacheReader{api: a, indexes: indexes{}}}
}

func (m *Manager) GetScheme() *runtime.Scheme           { return scheme() }
func (m *Manager) GetLogger() logr.Logger               { return logr.Discard() }
func (m *Manager) GetAPIReader() client.Reader          { return m.live }
func (m *Manager) GetClient() client.Client             { return cachingClient{m.live, m.cache} }
func (m *Manager) GetCache() cache.Cache                { return m.cache }
func (m *Manager) GetFieldIndexer() client.FieldIndexer { return m.cache }

func (m *Manager) GetEventRecorder(string) recorder.EventRecorder {
	return struct {
		events.EventRecorder
		events.AnnotatedEventRecorder
	}{EventRecorder: m}
}

func (m *Manager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: new(true), RecoverPanic: new(false)}
}

func (m *Manager) Add(runnable manager.Runnable) error {
	if controller, ok := runnable.(reconcile.Reconciler); ok {
		m.Reconciler = controller
	}
	return nil
}

func (m *Manager) Eventf(regarding, _ runtime.Object, eventType, reason, _, note string, args ...any) {
	m.Events = append(m.Events, Event{regarding.(client.Object).GetName(), eventType, reason, fmt.Sprintf(note, args...)})
}

// cachingClient reads Secrets and ConfigMaps from the API and the rest from the
// cache, as the product's client does.
type cachingClient struct {
	client.Client
	cache client.Reader
}

func (c cachingClient) reader(obj runtime.Object) client.Reader {
	if kind := kindOf(obj); kind == "Secret" || kind == "ConfigMap" {
		return c.Client
	}
	return c.cache
}

func (c cachingClient) Get(ctx context.Context, name client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reader(obj).Get(ctx, name, obj, opts...)
}

func (c cachingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader(list).List(ctx, list, opts...)
}

// indexes are found by kind and field.
type indexes map[[2]string]client.IndexerFunc

type cacheReader struct {
	cache.Cache
	api     *API
	indexes indexes
}

func (c cacheReader) IndexField(_ context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	c.indexes[[2]string{kindOf(obj), field}] = values
	return nil
}

func (c cacheReader) Get(_ context.Context, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	stored, err := c.api.cached.get(key{kindOf(obj), name.Namespace, name.Name})
	if err == nil {
		fill(obj, stored)
	}
	return err
}

func (c cacheReader) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.api.cached.list(list, c.indexes, opts)
}

func (o objects) list(list client.ObjectList, indexes indexes, opts []client.ListOption) error {
	kind, options := kindOf(list), new(client.ListOptions).ApplyOptions(opts)
	found := o.of(kind, options.Namespace)
	if options.FieldSelector != nil {
		for _, want := range options.FieldSelector.Requirements() {
			values := indexes[[2]string{kind, want.Field}]
			if values == nil {
				return fmt.Errorf("%s has no index %s", kind, want.Field)
			}
			found = slices.DeleteFunc(found, func(obj client.Object) bool { return !slices.Contains(values(obj), want.Value) })
		}
	}
	var items []runtime.Object
	for _, obj := range found {
		if options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(obj.GetLabels())) {
			items = append(items, clone(obj))
		}
	}
	return meta.SetList(list, items)
}
