package scenario

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// subject is whom a check is about.
type subject struct {
	// noun and remedy are for a problem with one of its facts in another's check.
	noun, remedy      string
	facts, conditions []string
}

var (
	aHost = &subject{
		noun: "a host", remedy: "use it in a step with host and no machine", conditions: hostConditions,
		facts: []string{
			State, Power, Held, Boots, Inspections, Downloads, Resumed, BootstrapServed, Netbooted, Console, OS, Disk,
			Condition, Status, Reason, Message,
		},
	}
	aMachine = &subject{
		noun: "a machine", remedy: "use it in a step with machine and no host", conditions: machineConditions,
		facts: []string{Phase, Gone, Condition, Status, Reason, Message},
	}
	theLab = &subject{noun: "the lab", remedy: "use it in a step with no host or machine", facts: []string{DecoyRequests}}

	subjects  = []*subject{aHost, aMachine, theLab}
	checkKeys = slices.Concat([]string{"host", "machine"}, aHost.facts, []string{Phase, Gone, DecoyRequests, "within"})
)

func (p *parser) wait(body yamlfile.Node) any {
	check, limit := p.check(body)
	check.Within = within(limit)
	return check
}

func (p *parser) expect(body yamlfile.Node) any {
	check, limit := p.check(body)
	limit.Errorf("expect looks only once, so it takes no within; remove that, or use wait")
	return check
}

// check reads all of a wait or an expect but its limit.
func (p *parser) check(body yamlfile.Node) (check Check, limit yamlfile.Node) {
	m := body.Map(checkKeys...)
	host, machine := m.Get("host"), m.Get("machine")
	check = Check{Host: p.host(host), Machine: p.machine(machine)}

	// about stays nil where the step leaves it in doubt.
	var about *subject
	switch {
	case host.Present() && machine.Present():
		machine.Errorf("%s has both host and machine; give each a step of its own", body.Name())
	case host.Present():
		about = aHost
	case machine.Present():
		about = aMachine
	case m.Sound:
		about = theLab
	}

	facts := 0
	for _, node := range m.Values {
		key := node.Name()
		owner := slices.IndexFunc(subjects, func(s *subject) bool { return slices.Contains(s.facts, key) })
		if owner < 0 {
			continue
		}
		facts++
		switch {
		case about == nil || slices.Contains(about.facts, key):
			check.Wants = append(check.Wants, Want{key, p.value(node, about, check.Host)})
		case subjects[owner] == aHost && slices.Contains(aMachine.facts, key):
			node.Errorf("%s is about a host or a machine; add host or machine", key)
		default:
			node.Errorf("%s is about %s; %s", key, subjects[owner].noun, subjects[owner].remedy)
		}
	}
	switch {
	case !m.Sound || about == nil:
	case facts == 0 && about == theLab:
		body.Errorf("%s checks nothing; add a host or a machine and a fact, such as {host: host-0, state: Ready}", body.Name())
	case facts == 0:
		body.Errorf("%s checks nothing; add one of: %s", body.Name(), strings.Join(about.facts, ", "))
	case len(check.Wants) > 1 && slices.Contains(check.Wants, Want{Gone, "true"}):
		m.Get(Gone).Errorf("a machine that is gone has no other facts; give gone a step of its own")
	case about != theLab:
		checkConditionFacts(m, about)
	}
	return check, m.Get("within")
}

func checkConditionFacts(m yamlfile.Map, about *subject) {
	details := []yamlfile.Node{m.Get(Status), m.Get(Reason), m.Get(Message)}
	if condition := m.Get(Condition); condition.Present() {
		if !slices.ContainsFunc(details, yamlfile.Node.Present) {
			condition.Errorf("condition alone checks nothing; add status, reason or message")
		}
		return
	}
	for _, node := range details {
		if node.Name() != Message || about == aMachine {
			node.Errorf("%s needs a condition; add condition, with one of: %s", node.Name(), strings.Join(about.conditions, ", "))
		}
	}
}

// value returns a fact's value in its proper spelling.
func (p *parser) value(node yamlfile.Node, about *subject, host string) string {
	switch key := node.Name(); key {
	case Held, Resumed, BootstrapServed, Netbooted, Gone:
		value, _ := node.Bool()
		if key == Held && value && lacks(p.held, host) {
			node.Errorf("no earlier step holds %s; add one, such as hold: {host: %[1]s, percent: 50}", host)
		}
		return strconv.FormatBool(value)
	case Boots, Inspections, Downloads, DecoyRequests:
		count, _ := node.Int(0, math.MaxInt32)
		return strconv.Itoa(count)
	case Console, Message:
		// A block of text ends in a line break that is not meant.
		text := strings.Trim(node.ShortText(), "\n")
		if key == Console && strings.Contains(text, "\n") {
			node.Errorf("console is a part of one line; give each line a step of its own")
		}
		return text
	case OS:
		if len(p.provisioned.list) == 0 {
			node.Errorf("unknown machine %.70q; os names one that an earlier step provisions, so add such a step", node.Word())
			return ""
		}
		if name := strings.ToLower(node.Word()); p.provisioned.has(name) {
			return name
		}
		return node.OneOf("machine", p.provisioned.list)
	case Disk:
		value := node.OneOf(key, words[key])
		if (value == Unchanged || value == Changed) && lacks(p.summed, host) {
			node.Errorf("%s has nothing to compare with; add an earlier step checksum: {host: %s}", value, host)
		}
		return value
	case Condition:
		if about == nil {
			return node.OneOf(key, slices.Concat(hostConditions, machineConditions))
		}
		return node.OneOf("condition of "+about.noun, about.conditions)
	default:
		return node.OneOf(key, words[key])
	}
}
