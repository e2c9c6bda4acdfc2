package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "wait", Optional: []string{"host", "machine", "cluster", "within"},
		Doc:   "Waits until the [facts](#facts) that it lists all hold; by default for 3 minutes",
		parse: parseWait,
		undo:  noUndo,
	})
	register(Kind{
		Name: "expect", Optional: []string{"host", "machine", "cluster"},
		Doc:   "Requires that the [facts](#facts) that it lists all hold now",
		parse: parseExpect,
		undo:  noUndo,
	})
}

// Check is a wait or an expect step. It is about a host, a machine, a cluster or,
// with none of them, the lab.
type Check struct {
	// Within is zero for an expect.
	Within                 time.Duration
	Host, Machine, Cluster string
	// Wants must all hold at once. They are in the file's order.
	Wants []Want
}

// Want is a fact and its value, spelled as "true", "false", a decimal number or
// the text itself.
type Want struct{ Key, Value string }

func parseWait(p *Parser, body yamlfile.Node, keys []string) Action {
	check, m := p.check(body, keys)
	check.Within = within(m.Get("within"))
	return check
}

func parseExpect(p *Parser, body yamlfile.Node, keys []string) Action {
	check, m := p.check(body, append(keys, "within"))
	m.Get("within").Errorf("expect looks only once, so it takes no within; remove that, or use wait")
	return check
}

// check reads all of a wait or an expect but its within.
func (p *Parser) check(body yamlfile.Node, keys []string) (Check, yamlfile.Map) {
	m := body.Map(append(keys, factNames(OfHost|OfMachine|OfCluster|OfLab)...)...)
	host, machine, cluster := m.Get("host"), m.Get("machine"), m.Get("cluster")
	check := Check{Host: p.host(host), Machine: p.machine(machine), Cluster: p.cluster(cluster)}

	// about stays zero if the step does not make it clear.
	var about Subject
	switch {
	case host.Present() && machine.Present():
		machine.Errorf("%s has both host and machine; give each a step of its own", body.Name())
	case cluster.Present() && (host.Present() || machine.Present()):
		cluster.Errorf("%s has a cluster beside a host or a machine; give each a step of its own", body.Name())
	case cluster.Present():
		about = OfCluster
	case host.Present():
		about = OfHost
	case machine.Present():
		about = OfMachine
	case m.Valid:
		about = OfLab
	}

	count := 0
	for _, node := range m.Values {
		fact, ok := findFact(node.Name())
		if !ok {
			continue
		}
		count++
		if about == 0 || fact.Of&about != 0 {
			check.Wants = append(check.Wants, Want{fact.Name, fact.parse(factNode{node, p, about, check.Host, check.Cluster})})
		} else {
			node.Errorf("%s is about %s; %s", fact.Name, subjects[fact.Of].noun, subjects[fact.Of].remedy)
		}
	}
	switch {
	case !m.Valid || about == 0:
	case count == 0 && about == OfLab:
		body.Errorf("%s checks nothing; add a host or a machine and a fact, such as {host: host-0, state: Ready}", body.Name())
	case count == 0:
		body.Errorf("%s checks nothing; add one of: %s", body.Name(), strings.Join(factNames(about), ", "))
	case len(check.Wants) > 1 && check.want("gone") == "true":
		m.Get("gone").Errorf("a machine that is gone has no other facts; give gone a step of its own")
	case about&(OfHost|OfMachine) != 0:
		validateConditionFacts(m, about)
	}
	return check, m
}

func validateConditionFacts(m yamlfile.Map, about Subject) {
	details := []yamlfile.Node{m.Get("status"), m.Get("reason"), m.Get("message")}
	if condition := m.Get("condition"); condition.Present() {
		if !slices.ContainsFunc(details, yamlfile.Node.Present) {
			condition.Errorf("condition alone checks nothing; add status, reason or message")
		}
		return
	}
	for _, node := range details {
		if node.Name() != "message" || about == OfMachine {
			node.Errorf("%s needs a condition; add condition, with one of: %s", node.Name(), strings.Join(subjects[about].conditions, ", "))
		}
	}
}

// want returns the wanted value of a fact, or "" if the step does not list it.
func (a Check) want(fact string) string {
	if i := slices.IndexFunc(a.Wants, func(want Want) bool { return want.Key == fact }); i >= 0 {
		return a.Wants[i].Value
	}
	return ""
}

func (a Check) Scope() Scope {
	return Scope{Host: a.Host, Machine: a.Machine, ReadOnly: true, WholeLab: a.Host == "" && a.Machine == ""}
}

func (a Check) Run(ctx context.Context, e *Env) error {
	err := labclient.Await(ctx, a.Within, func() error {
		history, err := e.Watch(ctx)
		if err != nil {
			return err
		}
		return a.compare(observe(ctx, e, a, history))
	})
	if err != nil && a.Within > 0 && !labclient.IsPermanent(err) {
		return fmt.Errorf("%w\nafter a wait of %s", err, a.Within)
	}
	return err
}

// compare returns an error with the expected and the actual values, unless all facts hold.
func (a Check) compare(o *observation) error {
	var expected, actual []string
	var readErr error
	met := true
	for _, want := range a.Wants {
		fact, _ := findFact(want.Key)
		value, err := fact.read(o)
		met = met && err == nil && fact.matches(value, want.Value)
		if fact.substring {
			want.Value, value = strconv.Quote(want.Value), strconv.Quote(value)
		}
		if err != nil {
			value, readErr = "(unknown)", err
		}
		expected, actual = append(expected, want.Key+": "+want.Value), append(actual, want.Key+": "+cmp.Or(value, "(none)"))
	}
	if met {
		return nil
	}
	err := fmt.Errorf("expected: %s\nactual:   %s", strings.Join(expected, ", "), strings.Join(actual, ", "))
	if apierrors.IsNotFound(readErr) && a.Cluster == "" {
		return fmt.Errorf("%w\nbecause %s does not exist", err, cmp.Or(a.Host, a.Machine))
	} else if readErr != nil {
		return fmt.Errorf("%w\nbecause: %w", err, readErr)
	}
	return err
}
