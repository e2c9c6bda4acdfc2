// Package metrics defines what the manager exports to Prometheus. Label values
// come from fixed sets and from the names of objects, never from a BMC, a
// server or a Secret.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Definition describes one metric.
type Definition struct {
	Name, Help string
	// Type is counter, gauge or histogram.
	Type   string
	Labels []string
}

var catalog []Definition

// Catalog returns every metric of this package.
func Catalog() []Definition { return slices.Clone(catalog) }

// define returns the metric's labels, of which the first is always the namespace.
func define(kind, name, help string, labels []string) []string {
	labels = append([]string{"namespace"}, labels...)
	catalog = append(catalog, Definition{Name: name, Help: help, Type: kind, Labels: labels})
	return labels
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, define("counter", name, help, labels))
	metrics.Registry.MustRegister(vector)
	return vector
}

func histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, define("histogram", name, help, labels))
	metrics.Registry.MustRegister(vector)
	return vector
}

// gauge describes a value that an Inventory counts when it is scraped.
func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, define("gauge", name, help, labels), nil)
}
