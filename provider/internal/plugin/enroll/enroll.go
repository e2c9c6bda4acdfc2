// Package enroll brings a namespace's hosts, and the Secrets that let them log in, in line with a sheet.
package enroll

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/sheet"
)

// What became of an object, in kubectl's words.
const (
	Created    = "created"
	Configured = "configured"
	Unchanged  = "unchanged"
)

// Hosts enrolls rows among those that a namespace has.
type Hosts struct {
	Client client.Client
	// Existing is what the namespace has, by name.
	Existing map[string]*infrav1.PhysicalHost
	// Overwrite lets the sheet win over changes that were made on a host, and over a claim.
	Overwrite bool
}

// Check finds the rows that would give a host the address or the boot MAC of another.
func (e Hosts) Check(rows []sheet.Row) (problems []sheet.Problem) {
	var after, changing []*host
	lines := map[string]int{}
	for _, row := range rows {
		h, changed := New(row.Host), true
		if old := e.Existing[h.Name]; old != nil {
			h = old.DeepCopy()
			changed, _ = merge(h, row.Host, e.Overwrite)
		}
		if changed {
			changing, lines[h.Name] = append(changing, h), row.Line
		}
	}
	for name, h := range e.Existing {
		if lines[name] == 0 {
			after = append(after, h)
		}
	}
	after = append(after, changing...)
	for _, clash := range sheet.Clashes(after) {
		if line := lines[after[clash.Second].Name]; line != 0 {
			problems = append(problems, sheet.Problem{Line: line, Text: fmt.Sprintf(
				"the host %s has the same %s; give the row that name, or delete that host", after[clash.First].Name, clash.What)})
		}
	}
	return problems
}

// Connection returns the one that a row will put on its host, or the row's own if the host's stays as it is.
func (e Hosts) Connection(wanted *infrav1.PhysicalHost) infrav1.RedfishConnection {
	if old := e.Existing[wanted.Name]; old != nil {
		h := old.DeepCopy()
		if merge(h, wanted, e.Overwrite); h.Spec.RedfishConnection != old.Spec.RedfishConnection {
			return h.Spec.RedfishConnection
		}
	}
	return wanted.Spec.RedfishConnection
}

// Result is what became of a row.
type Result struct {
	Host      *infrav1.PhysicalHost
	Operation string
	// Kept explains each value in which the host still differs from the row.
	Kept []string
}

// Apply creates or changes one host, and writes nothing if it is as it should be. It is safe for concurrent use.
func (e Hosts) Apply(ctx context.Context, wanted *infrav1.PhysicalHost) (result Result, err error) {
	old := e.Existing[wanted.Name]
	if old == nil {
		result = Result{Host: New(wanted), Operation: Created}
		if err := e.Client.Create(ctx, result.Host); !apierrors.IsAlreadyExists(err) {
			return result, err
		}
	}
	err = patcher.Retry(func() error {
		before := old
		if old = nil; before == nil {
			before = &host{}
			if err := e.Client.Get(ctx, client.ObjectKeyFromObject(wanted), before); err != nil {
				return err
			}
		}
		if !before.DeletionTimestamp.IsZero() {
			return errors.New("it is being deleted; enroll it again once it is gone")
		}
		result = Result{Host: before.DeepCopy(), Operation: Unchanged}
		var changed bool
		if changed, result.Kept = merge(result.Host, wanted, e.Overwrite); !changed {
			return nil
		}
		result.Operation = Configured
		return e.Client.Patch(ctx, result.Host, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	return result, err
}
