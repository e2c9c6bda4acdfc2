package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
)

// WatchCluster follows a cluster's default namespace until ctx ends.
func (m *Monitor) WatchCluster(ctx context.Context, name string, c client.WithWatch) error {
	return errors.Join(
		startWatcher(ctx, c, &corev1.SecretList{}, func(s *corev1.Secret, _ change) { m.Checker.Secret(s) }),
		startWatcher(ctx, c, &infrav1.Beskar7MachineList{}, m.machines.from(name, m.machine)),
		startWatcher(ctx, c, &infrav1.PhysicalHostList{}, m.hosts.from(name, m.host)),
		startWatcher(ctx, c, &corev1.EventList{}, m.kubernetesEvent),
	)
}

func (m *Monitor) host(host *infrav1.PhysicalHost, c change) {
	if c.arrivedIn != "" {
		// Its status starts again there.
		m.Checker.HostGone(host.Name)
		m.lab.HostArrived(host.Name, c.arrivedIn)
	}
	m.mu.Lock()
	m.hasJob[host.Name] = !c.gone && host.Spec.ConsumerRef == nil && metav1.HasAnnotation(host.ObjectMeta, infrav1.JobAnnotation)
	m.mu.Unlock()
	state := journal.Event{Kind: journal.State, Host: host.Name}
	if c.gone {
		state.Value, state.Text = "Unregistered", "its PhysicalHost is deleted"
		m.recordChange(host.Name, state)
		m.forget(host.Name, journal.State, journal.Connection)
		m.Checker.HostGone(host.Name)
		return
	}
	state.Value = cmp.Or(string(host.Status.State), "New")
	state.Text = "state " + state.Value
	if consumer := host.Spec.ConsumerRef; consumer != nil {
		state.Machine = consumer.Name
		state.Text += ", held by " + consumer.Name
		m.mu.Lock()
		m.hostOf[consumer.Name] = host.Name
		m.mu.Unlock()
	}
	if host.Status.ErrorMessage != "" {
		state.Text += ": " + host.Status.ErrorMessage
	}
	m.recordChange(host.Name, state)
	if found := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition); found != nil {
		m.recordChange(host.Name, journal.Event{Kind: journal.Connection, Host: host.Name, Value: found.Reason, Text: "BMC connection " + describe(found)})
	}
	m.Checker.Host(host, c.afterGap)
	m.search("the PhysicalHost "+host.Name, host.Name, host)
}

func (m *Monitor) machine(machine *infrav1.Beskar7Machine, c change) {
	m.Checker.Machine(machine, c.gone)
	m.mu.Lock()
	event := journal.Event{Kind: journal.Machine, Machine: machine.Name, Host: m.hostOf[machine.Name]}
	if c.gone {
		delete(m.hostOf, machine.Name)
	}
	m.mu.Unlock()
	switch found := meta.FindStatusCondition(machine.Status.Conditions, infrav1.InfrastructureReadyCondition); {
	case c.gone:
		event.Value, event.Text = journal.Deleted, "is gone"
	case !machine.DeletionTimestamp.IsZero():
		event.Value, event.Text = journal.Deleting, "is being deleted"
	case found != nil:
		event.Value, event.Text = found.Reason, describe(found)
	}
	if event.Value != "" {
		event.Text = "machine " + machine.Name + " " + event.Text
		m.recordChange(machine.Name, event)
	}
	if c.gone {
		m.forget(machine.Name, journal.Machine)
		return
	}
	m.search("the Beskar7Machine "+machine.Name, event.Host, machine)
}

func (m *Monitor) kubernetesEvent(event *corev1.Event, c change) {
	if !c.gone {
		m.Checker.Text(invariant.Text{Source: "an event of the " + event.InvolvedObject.Kind + " " + event.InvolvedObject.Name, Content: event.Message})
	}
}

func describe(condition *metav1.Condition) string {
	if condition.Status == metav1.ConditionTrue || condition.Message == "" {
		return condition.Reason
	}
	return condition.Reason + ": " + condition.Message
}

// recordChange records an event unless it repeats the last one.
func (m *Monitor) recordChange(name string, event journal.Event) {
	key, value := topic{event.Kind, name}, event.Value+"/"+event.Host+"/"+event.Machine
	m.mu.Lock()
	changed := m.lastRecorded[key] != value
	m.lastRecorded[key] = value
	m.mu.Unlock()
	if changed {
		m.Record(event)
	}
}

// forget ensures that the next object of that name is recorded, even if it looks the same.
func (m *Monitor) forget(name string, kinds ...journal.Kind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, kind := range kinds {
		delete(m.lastRecorded, topic{kind, name})
	}
}

func (m *Monitor) search(source, host string, object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	object.SetManagedFields(nil)
	text, _ := json.Marshal(object) // It came as JSON.
	m.Checker.Text(invariant.Text{Source: source, Host: host, Content: string(text)})
}
