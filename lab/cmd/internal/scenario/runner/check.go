package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// check looks once for an expect, and for a wait until all its facts hold.
func (p *play) check(ctx context.Context, check scenario.Check) error {
	err := await(ctx, check.Within, func() error {
		history, err := p.watch(ctx)
		if err != nil {
			return err
		}
		return p.newLook(ctx, check, history).judge()
	})
	if err != nil && check.Within > 0 && !isFinal(err) {
		return fmt.Errorf("%w\nafter a wait of %s", err, check.Within)
	}
	return err
}

// look is one look at what a check is about. It reads each source once, and only
// if a fact needs it, so that the lab's own facts work with the API server down.
type look struct {
	*play
	ctx     context.Context
	check   scenario.Check
	history []journal.Event

	seen   func() evidence
	sight  func() (control.Sight, error)
	object func() (object, error)
}

// object is what the cluster says of a host or a machine.
type object struct {
	state, phase, message string
	conditions            []metav1.Condition
}

func (p *play) newLook(ctx context.Context, check scenario.Check, history []journal.Event) *look {
	l := &look{play: p, ctx: ctx, check: check, history: history}
	l.seen = sync.OnceValue(func() evidence { return p.evidence(history, check.Host) })
	l.sight, l.object = sync.OnceValues(l.readSight), sync.OnceValues(l.readObject)
	return l
}

func (l *look) want(key string) string {
	if i := slices.IndexFunc(l.check.Wants, func(want scenario.Want) bool { return want.Key == key }); i >= 0 {
		return l.check.Wants[i].Value
	}
	return ""
}

func (l *look) readSight() (sight control.Sight, err error) {
	request := control.Request{Op: control.Look, Host: l.check.Host}
	if l.want(scenario.Disk) != "" {
		request.Op = control.ReadDisk
	}
	err = l.lab.ask(l.ctx, request, &sight)
	return sight, err
}

func (l *look) readObject() (object, error) {
	key := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: cmp.Or(l.check.Host, l.check.Machine)}
	if l.check.Host != "" {
		var host infrav1.PhysicalHost
		err := l.lab.kube.Get(l.ctx, key, &host)
		return object{state: string(host.Status.State), message: host.Status.ErrorMessage, conditions: host.Status.Conditions}, err
	}
	var machine infrav1.Beskar7Machine
	err := l.lab.kube.Get(l.ctx, key, &machine)
	return object{phase: string(machine.Status.Phase), conditions: machine.Status.Conditions}, err
}

// judge returns nil if every fact is as wanted, and else sets both side by side.
func (l *look) judge() error {
	var expected, actual []string
	var trouble error
	met := true
	for _, want := range l.check.Wants {
		value, err := l.fact(want)
		partial := want.Key == scenario.Message || want.Key == scenario.Console
		met = met && err == nil && (value == want.Value || (partial && strings.Contains(value, want.Value)))
		if partial {
			want.Value, value = strconv.Quote(want.Value), strconv.Quote(value)
		}
		if err != nil {
			value, trouble = "(unknown)", err
		}
		expected, actual = append(expected, want.Key+": "+want.Value), append(actual, want.Key+": "+cmp.Or(value, "(none)"))
	}
	if met {
		return nil
	}
	err := fmt.Errorf("expected: %s\nactual:   %s", strings.Join(expected, ", "), strings.Join(actual, ", "))
	if apierrors.IsNotFound(trouble) {
		return fmt.Errorf("%w\nbecause %s does not exist", err, cmp.Or(l.check.Host, l.check.Machine))
	} else if trouble != nil {
		return fmt.Errorf("%w\nbecause: %w", err, trouble)
	}
	return err
}

// fact returns the present value of what is wanted.
func (l *look) fact(want scenario.Want) (string, error) {
	switch want.Key {
	case scenario.Power, scenario.Held, scenario.Disk:
		sight, err := l.sight()
		return l.sightFact(sight, want), err
	case scenario.State, scenario.Phase, scenario.Condition, scenario.Status, scenario.Reason, scenario.Message:
		object, err := l.object()
		return l.objectFact(object, want.Key), err
	case scenario.Gone:
		gone, err := l.isGone(l.ctx, l.check.Machine)
		return strconv.FormatBool(gone), err
	case scenario.DecoyRequests:
		others := func(event journal.Event) bool { return event.Kind != journal.Decoy }
		return strconv.Itoa(len(slices.DeleteFunc(slices.Clone(l.history[l.first:]), others))), nil
	}
	return l.evidenceFact(l.seen(), want)
}

func (l *look) sightFact(sight control.Sight, want scenario.Want) string {
	aboutChange := want.Value == scenario.Changed || want.Value == scenario.Unchanged
	switch {
	case want.Key == scenario.Power:
		return sight.Power
	case want.Key == scenario.Held:
		return strconv.FormatBool(sight.Held)
	case aboutChange && sight.Checksum == l.checksums[l.check.Host]:
		return scenario.Unchanged
	case aboutChange:
		return scenario.Changed
	case sight.Bootable:
		return scenario.Bootable
	}
	return scenario.Unbootable
}

func (l *look) objectFact(object object, key string) string {
	condition := metav1.Condition{Message: object.message}
	if name := l.want(scenario.Condition); name != "" {
		absent := &metav1.Condition{}
		// A host has this one only while it is False.
		if name == infrav1.ServerIdentifiedCondition {
			absent = &metav1.Condition{Type: name, Status: metav1.ConditionTrue}
		}
		condition = *cmp.Or(meta.FindStatusCondition(object.conditions, name), absent)
	}
	return map[string]string{
		scenario.State: object.state, scenario.Phase: object.phase, scenario.Condition: condition.Type,
		scenario.Status: string(condition.Status), scenario.Reason: condition.Reason, scenario.Message: condition.Message,
	}[key]
}

func (l *look) evidenceFact(e evidence, want scenario.Want) (string, error) {
	switch want.Key {
	case scenario.Boots:
		return strconv.Itoa(e.boots), nil
	case scenario.Inspections:
		return strconv.Itoa(e.inspections), nil
	case scenario.Downloads:
		return strconv.Itoa(e.downloads), nil
	case scenario.Resumed:
		return strconv.FormatBool(e.resumed), nil
	case scenario.BootstrapServed:
		return strconv.FormatBool(e.bootstrapServed), nil
	case scenario.Netbooted:
		return strconv.FormatBool(e.netbooted), nil
	case scenario.OS:
		return l.runningOS(e, l.check.Host), nil
	case scenario.Console:
		// The line that fits, or else the last.
		var line string
		for _, line = range e.console {
			if strings.Contains(line, want.Value) {
				break
			}
		}
		return line, nil
	}
	return "", final{fmt.Errorf("this b7lab knows no fact %q", want.Key)}
}
