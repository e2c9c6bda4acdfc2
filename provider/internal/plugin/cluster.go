package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	// requestTimeout applies unless --request-timeout gives another.
	requestTimeout = time.Minute
	// pageSize is kubectl's.
	pageSize = 500

	hostKind = "PhysicalHost"
)

// cluster is the API server and the namespace that kubectl's flags choose.
type cluster struct {
	client.Client

	namespace string
}

func (a *app) connect() (cluster, error) {
	config, err := a.kubectl.ToRESTConfig()
	if err != nil {
		return cluster{}, err
	}
	// The number of requests at a time is the limit.
	config.QPS, config.Timeout, config.UserAgent = -1, cmp.Or(config.Timeout, requestTimeout), "kubectl-b7"
	config.WarningHandler = rest.NewWarningWriter(a.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return cluster{}, err
	}
	// Knowing its three kinds spares the plugin a round of discovery.
	kinds := meta.NewDefaultRESTMapper(nil)
	kinds.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	kinds.Add(infrav1.GroupVersion.WithKind(hostKind), meta.RESTScopeNamespace)
	kinds.Add(infrav1.GroupVersion.WithKind(infrav1.Beskar7MachineKind), meta.RESTScopeNamespace)
	c, err := client.New(config, client.Options{Scheme: scheme, Mapper: kinds})
	if err != nil {
		return cluster{}, err
	}
	namespace, _, err := a.kubectl.ToRawKubeConfigLoader().Namespace()
	// An older provider must refuse a field that it does not know, and not drop it.
	return cluster{client.WithFieldValidation(c, "Strict"), namespace}, err
}

// hosts returns those that match a label selector, by namespace and name.
func (c cluster) hosts(ctx context.Context, selector string) (hosts []*infrav1.PhysicalHost, err error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	for next := ""; ; {
		var page infrav1.PhysicalHostList
		err := c.List(ctx, &page, client.InNamespace(c.namespace), client.MatchingLabelsSelector{Selector: parsed}, client.Limit(pageSize), client.Continue(next))
		if apierrors.IsNotFound(err) {
			return nil, errors.New("the cluster does not know PhysicalHosts; check the context, or install the provider")
		} else if err != nil {
			return nil, err
		}
		for i := range page.Items {
			hosts = append(hosts, &page.Items[i])
		}
		if next = page.Continue; next == "" {
			return hosts, nil
		}
	}
}

// host takes a name, also as kubectl get -o name prints it.
func (c cluster) host(ctx context.Context, name string) (*infrav1.PhysicalHost, error) {
	if kind, rest, found := strings.Cut(name, "/"); found && (kind == "ph" || strings.HasPrefix(kind, "physicalhost")) {
		name = rest
	}
	if !isName(name) {
		return nil, errors.New("that cannot be the name of a host; kubectl b7 status lists them")
	}
	host := &infrav1.PhysicalHost{}
	return host, c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, host)
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }
