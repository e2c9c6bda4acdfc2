package step

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/runs"
)

// observation is one attempt of a check. It reads each source once, and only if a
// fact needs it, so that the lab's own facts work while the API server is down.
type observation struct {
	ctx     context.Context
	env     *Env
	check   Check
	history []journal.Event
	server  func() (control.ServerState, error)
	object  func() (object, error)
	nodes   func() ([]corev1.Node, error)
}

// object is what the cluster says of a host or a machine.
type object struct {
	state, phase string
	maintenance  bool
	// condition is the one that the check names. If it names none, this has only a
	// host's status.errorMessage.
	condition metav1.Condition
}

func observe(ctx context.Context, e *Env, check Check, history []journal.Event) *observation {
	o := &observation{ctx: ctx, env: e, check: check, history: history}
	o.server, o.object = sync.OnceValues(o.readServer), sync.OnceValues(o.readObject)
	o.nodes = sync.OnceValues(func() ([]corev1.Node, error) { return o.readNodes(check.Cluster) })
	return o
}

func (o *observation) readServer() (server control.ServerState, err error) {
	request := control.Request{Op: control.ReadServer, Host: o.check.Host}
	if o.check.want("disk") != "" {
		request.Op = control.ReadDisk
	}
	err = o.env.Lab.Ask(o.ctx, request, &server)
	return server, err
}

func (o *observation) readObject() (object, error) {
	key := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: cmp.Or(o.check.Host, o.check.Machine)}
	if o.check.Host != "" {
		var host infrav1.PhysicalHost
		err := o.env.Lab.Kube.Get(o.ctx, key, &host)
		described := o.describeHost(host.Status)
		described.maintenance = host.Spec.Maintenance
		return described, err
	}
	var machine infrav1.Beskar7Machine
	err := o.env.Lab.Kube.Get(o.ctx, key, &machine)
	return object{phase: string(machine.Status.Phase), condition: o.condition(machine.Status.Conditions, "")}, err
}

// describeHost lets Error stand for any free host whose BMC is unusable, also one that
// shows Cleaning while it waits for that BMC.
func (o *observation) describeHost(status infrav1.PhysicalHostStatus) object {
	bmc := meta.FindStatusCondition(status.Conditions, infrav1.RedfishConnectionReadyCondition)
	if status.State == infrav1.StateCleaning && bmc != nil && bmc.Status == metav1.ConditionFalse && o.check.want("state") == string(infrav1.StateError) {
		status.State, status.ErrorMessage = infrav1.StateError, bmc.Message
	}
	return object{state: string(status.State), condition: o.condition(status.Conditions, status.ErrorMessage)}
}

func (o *observation) condition(conditions []metav1.Condition, errorMessage string) metav1.Condition {
	name := o.check.want("condition")
	switch found := meta.FindStatusCondition(conditions, name); {
	case name == "":
		return metav1.Condition{Message: errorMessage}
	case found != nil:
		return *found
	case name == infrav1.ServerIdentifiedCondition: // A host has this one only while it is False.
		return metav1.Condition{Type: name, Status: metav1.ConditionTrue}
	}
	return metav1.Condition{}
}

func fromObject(field func(object) string) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		object, err := o.object()
		return field(object), err
	}
}

func fromServer(field func(control.ServerState) string) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		server, err := o.server()
		return field(server), err
	}
}

// fromCounts reads one of the host's counts since the scenario began.
func fromCounts(field func(runs.Counts) int) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		return strconv.Itoa(field(runs.Count(o.history, o.env.Start, o.check.Host))), nil
	}
}

// countOf reads how many events since the scenario began match.
func countOf(match func(journal.Event) bool) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		return strconv.Itoa(countEvents(o.history[o.env.Start:], o.check.Host, match)), nil
	}
}

// anyOf reads whether an event since the scenario began matches.
func anyOf(match func(journal.Event) bool) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		return strconv.FormatBool(countEvents(o.history[o.env.Start:], o.check.Host, match) > 0), nil
	}
}

// countEvents counts those of one host, or those of all if host is empty.
func countEvents(events []journal.Event, host string, match func(journal.Event) bool) (count int) {
	for _, event := range events {
		if (host == "" || event.Host == host) && match(event) {
			count++
		}
	}
	return count
}

// Boot is what a host has done since its power last changed.
type Boot struct {
	Netbooted bool
	Console   []string
}

// LastBoot reads a host's present boot from the lab's history.
func LastBoot(history []journal.Event, host string) (boot Boot) {
	for _, event := range history {
		switch {
		case event.Host != host:
		case event.Kind == journal.Power:
			boot = Boot{}
		case event.Kind == journal.Netboot:
			boot.Netbooted = true
		case event.Kind == journal.Console:
			boot.Console = append(boot.Console, event.Text)
		}
	}
	return boot
}
