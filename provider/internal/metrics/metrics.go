// Package metrics defines what the manager exports to Prometheus. Label values
// come from fixed sets and from the names of objects, never from a BMC, a
// server or a Secret.
package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const prefix = "beskar7_controller_"

// The values of the label outcome.
const (
	Success  = "success"
	Failure  = "error"
	Conflict = "conflict"
	// NoHosts is a claim that found no candidate.
	NoHosts = "no_hosts"
	// Requeue is a reconcile that waits for something.
	Requeue = "requeue"
)

// The values of the label phase.
const (
	PhaseBoot       = "boot"
	PhaseInspection = "inspection"
	PhaseDeployment = "deployment"
	PhaseRelease    = "release"
)

// none fills a label that says what went wrong, where nothing did.
const none = "none"

var (
	requestBuckets = prometheus.DefBuckets
	// Hardware takes from seconds, in a VM, to an hour.
	hardwareBuckets = []float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600}

	reconciles = counter(prefix+"reconciliation_total",
		"Reconciles. The outcome is success, requeue or error.", "controller", "outcome")
	reconcileTime = histogram(prefix+"reconciliation_duration_seconds",
		"Time of one reconcile.", requestBuckets, "controller", "outcome")
	reconcileErrors = counter(prefix+"errors_total",
		"Reconciles that failed, by the reason that the API server gave, or Unknown.", "controller", "error_type")

	powerOperations = counter(prefix+"physicalhost_power_operations_total",
		"Resets sent to BMCs. The operation is the Redfish reset type.", "operation", "outcome")
	redfishContacts = counter(prefix+"physicalhost_redfish_connections_total",
		"Probes of BMCs and commands run on them. The error type is a reason of RedfishConnectionReady, or none.", "outcome", "error_type")

	claims = counter("beskar7_host_claim_attempts_total",
		"Searches for a host. The outcome is success, no_hosts, conflict or error; the conflict reason is optimistic_lock or none.",
		"outcome", "conflict_reason")
	claimTime = histogram("beskar7_host_claim_duration_seconds", "Time of one search for a host.", requestBuckets, "outcome")

	provisioningTime = histogram(prefix+"beskar7machine_provisioning_duration_seconds",
		"Time from a machine's creation until it is provisioned or has failed.", hardwareBuckets, "outcome")
	phaseTime = histogram(prefix+"phase_duration_seconds",
		"Time of each phase of a claim: boot (from the claim to power-on), inspection, deployment and release.", hardwareBuckets, "phase", "outcome")

	cleanings    = counter(prefix+"physicalhost_cleaning_total", "Erases of free hosts that have ended.", "outcome")
	cleaningTime = histogram(prefix+"physicalhost_cleaning_duration_seconds",
		"Time from the boot for an erase to its outcome.", append(slices.Clone(hardwareBuckets), 4*3600, 24*3600), "outcome")

	digests = counter(prefix+"target_image_digest_resolutions_total", "Attempts to read a digest from a checksum file.", "outcome")

	digestTime = histogram(prefix+"target_image_digest_resolution_duration_seconds",
		"Time of one attempt to read a digest.", requestBuckets, "outcome")

	zoneSearches = counter(prefix+"beskar7cluster_failure_domain_discovery_total",
		"Searches for the failure domains of a Beskar7Cluster.", "outcome")
)

func outcome(ok bool) string {
	if ok {
		return Success
	}
	return Failure
}

// seconds is never negative, although start may come from another clock.
func seconds(start time.Time) float64 { return max(0, time.Since(start).Seconds()) }

// Instrument counts and times the reconciles of a controller.
func Instrument(controller string, r reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		start := time.Now()
		result, err := r.Reconcile(ctx, req)
		ending := outcome(err == nil)
		if err != nil {
			reconcileErrors.WithLabelValues(req.Namespace, controller, cmp.Or(string(apierrors.ReasonForError(err)), "Unknown")).Inc()
		} else if !result.IsZero() {
			ending = Requeue
		}
		reconciles.WithLabelValues(req.Namespace, controller, ending).Inc()
		reconcileTime.WithLabelValues(req.Namespace, controller, ending).Observe(seconds(start))
		return result, err
	})
}

// PowerOperation records a reset that was sent to a BMC.
func PowerOperation(namespace, resetType string, err error) {
	powerOperations.WithLabelValues(namespace, resetType, outcome(err == nil)).Inc()
}

// RedfishContact records a probe or a command. reason is that of the condition
// RedfishConnectionReady after a failure, and empty after a success.
func RedfishContact(namespace, reason string) {
	redfishContacts.WithLabelValues(namespace, outcome(reason == ""), cmp.Or(reason, none)).Inc()
}

// Claim records a search for a host that ended in Success, NoHosts, Conflict or Failure.
func Claim(namespace, ending string, start time.Time) {
	reason := none
	if ending == Conflict {
		reason = "optimistic_lock"
	}
	claims.WithLabelValues(namespace, ending, reason).Inc()
	claimTime.WithLabelValues(namespace, ending).Observe(seconds(start))
}

// Provisioning records that a machine is provisioned, or has failed.
func Provisioning(namespace string, ok bool, created time.Time) {
	provisioningTime.WithLabelValues(namespace, outcome(ok)).Observe(seconds(created))
}

// Phase records the end of one phase of a claim.
func Phase(namespace, phase string, ok bool, start time.Time) {
	phaseTime.WithLabelValues(namespace, phase, outcome(ok)).Observe(seconds(start))
}

// Cleaning records the outcome of a free host's erase.
func Cleaning(namespace string, ok bool, booted time.Time) {
	cleanings.WithLabelValues(namespace, outcome(ok)).Inc()
	cleaningTime.WithLabelValues(namespace, outcome(ok)).Observe(seconds(booted))
}

// DigestResolution records an attempt to read a digest from a checksum file.
func DigestResolution(namespace string, err error, start time.Time) {
	digests.WithLabelValues(namespace, outcome(err == nil)).Inc()
	digestTime.WithLabelValues(namespace, outcome(err == nil)).Observe(seconds(start))
}

// FailureDomainDiscovery records a search for a cluster's failure domains.
func FailureDomainDiscovery(namespace string, err error) {
	zoneSearches.WithLabelValues(namespace, outcome(err == nil)).Inc()
}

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
