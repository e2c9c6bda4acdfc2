package witness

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
func (w *Witness) WatchCluster(ctx context.Context, name string, c client.WithWatch) error {
	return errors.Join(
		(&watcher[*corev1.Secret]{client: c, list: &corev1.SecretList{}, take: func(s *corev1.Secret, _ change) { w.Secret(s) }}).start(ctx),
		(&watcher[*infrav1.Beskar7Machine]{client: c, list: &infrav1.Beskar7MachineList{}, take: w.machines.from(name, w.machine)}).start(ctx),
		(&watcher[*infrav1.PhysicalHost]{client: c, list: &infrav1.PhysicalHostList{}, take: w.hosts.from(name, w.host)}).start(ctx),
		(&watcher[*corev1.Event]{client: c, list: &corev1.EventList{}, take: w.kubernetesEvent}).start(ctx),
	)
}

func (w *Witness) host(host *infrav1.PhysicalHost, c change) {
	if c.arrivedIn != "" {
		// Its status starts anew there.
		w.checker.HostGone(host.Name)
		if w.Arrived != nil {
			w.Arrived(host.Name, c.arrivedIn)
		}
	}
	state := journal.Event{Kind: journal.State, Host: host.Name}
	if c.gone {
		state.Value, state.Text = "Unregistered", "its PhysicalHost is deleted"
		w.recordChange(host.Name, state)
		w.forget(host.Name, journal.State, journal.Connection)
		w.checker.HostGone(host.Name)
		return
	}
	state.Value = cmp.Or(string(host.Status.State), "New")
	state.Text = "state " + state.Value
	if consumer := host.Spec.ConsumerRef; consumer != nil {
		state.Machine = consumer.Name
		state.Text += ", held by " + consumer.Name
		w.mu.Lock()
		w.hostOf[consumer.Name] = host.Name
		w.mu.Unlock()
	}
	if host.Status.ErrorMessage != "" {
		state.Text += ": " + host.Status.ErrorMessage
	}
	w.recordChange(host.Name, state)
	if found := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition); found != nil {
		w.recordChange(host.Name, journal.Event{Kind: journal.Connection, Host: host.Name, Value: found.Reason, Text: "BMC connection " + describe(found)})
	}
	w.checker.Host(host, c.afterGap)
	w.search("the PhysicalHost "+host.Name, host.Name, host)
}

func (w *Witness) machine(machine *infrav1.Beskar7Machine, c change) {
	w.checker.Machine(machine, c.gone)
	w.mu.Lock()
	event := journal.Event{Kind: journal.Machine, Machine: machine.Name, Host: w.hostOf[machine.Name]}
	if c.gone {
		delete(w.hostOf, machine.Name)
	}
	w.mu.Unlock()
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
		w.recordChange(machine.Name, event)
	}
	if c.gone {
		w.forget(machine.Name, journal.Machine)
		return
	}
	w.search("the Beskar7Machine "+machine.Name, event.Host, machine)
}

func (w *Witness) kubernetesEvent(event *corev1.Event, c change) {
	if !c.gone {
		w.checker.Text(invariant.Text{Source: "an event of the " + event.InvolvedObject.Kind + " " + event.InvolvedObject.Name, Content: event.Message})
	}
}

func describe(condition *metav1.Condition) string {
	if condition.Status == metav1.ConditionTrue || condition.Message == "" {
		return condition.Reason
	}
	return condition.Reason + ": " + condition.Message
}

// recordChange records an event unless it says what the last one did.
func (w *Witness) recordChange(name string, event journal.Event) {
	about, news := topic{event.Kind, name}, event.Value+"/"+event.Host+"/"+event.Machine
	w.mu.Lock()
	changed := w.told[about] != news
	w.told[about] = news
	w.mu.Unlock()
	if changed {
		w.Record(event)
	}
}

// forget makes all of the next object of that name news.
func (w *Witness) forget(name string, kinds ...journal.Kind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, kind := range kinds {
		delete(w.told, topic{kind, name})
	}
}

func (w *Witness) search(source, host string, object client.Object) {
	object = object.DeepCopyObject().(client.Object)
	object.SetManagedFields(nil)
	text, _ := json.Marshal(object) // It came as JSON.
	w.checker.Text(invariant.Text{Source: source, Host: host, Content: string(text)})
}
