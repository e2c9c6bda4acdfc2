package remediation

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// record is what remediations have done to a machine. It is an annotation of the
// Beskar7Machine, so that it outlasts one remediation, and a move.
type record struct {
	// Reboots counts those that were asked for, whether or not the BMC obeyed.
	Reboots int32 `json:"reboots"`
	// RebootedAt is when the last was asked for, and GaveUp means that no more will be. Both end with a recovery.
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
	GaveUp     bool      `json:"gaveUp,omitempty"`
	// HealthySince is when the machine recovered, unless it has failed again.
	HealthySince time.Time `json:"healthySince,omitzero"`
}

// recordOf returns an empty record if the machine has none that can be read.
func recordOf(machine metav1.Object) record {
	var r record
	if text := machine.GetAnnotations()[infrav1.RemediationAnnotation]; text == "" || json.Unmarshal([]byte(text), &r) != nil {
		return record{}
	}
	return r
}

func (r record) store(machine *infrav1.Beskar7Machine) {
	text, _ := json.Marshal(r) // It holds only numbers and times.
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, infrav1.RemediationAnnotation, string(text))
}

// open reports whether a remediation has acted, and no recovery has been noted since.
func (r record) open() bool { return !r.RebootedAt.IsZero() || r.GaveUp }

// at returns what still counts for a failure that was found at a time.
func (r record) at(failure time.Time, s strategy) record {
	switch {
	case !r.HealthySince.IsZero() && max(0, failure.Sub(r.HealthySince)) >= s.minHealthy:
		return record{}
	case !r.HealthySince.IsZero():
		return record{Reboots: r.Reboots}
	// No manager saw the recovery. Had it come later than this, there would have been another step.
	case !r.GaveUp && failure.Sub(r.RebootedAt.Add(s.timeout)) >= s.minHealthy:
		return record{}
	}
	return r
}

// strategy is a remediation's, to which the CRD has added every default.
type strategy struct {
	limit               int32
	timeout, minHealthy time.Duration
}

func strategyOf(remediation *infrav1.Beskar7Remediation) strategy {
	s := remediation.Spec.Strategy
	return strategy{
		limit:      ptr.Deref(s.RetryLimit, 0),
		timeout:    time.Duration(s.TimeoutSeconds) * time.Second,
		minHealthy: time.Duration(ptr.Deref(s.MinHealthyPeriodSeconds, 0)) * time.Second,
	}
}
