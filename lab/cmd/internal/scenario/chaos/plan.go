// Package chaos generates a random scenario step by step. Each host goes through one
// sequence of steps after another, and the sequences of all hosts are interleaved.
//
// The steps follow from the seed and the hosts alone, never from what the lab does.
// So a sequence may only wait for what a correct provider must do, and the
// steps so far are a scenario file that repeats the run.
package chaos

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// RoundSteps is the most that one plan should give before its ending. That many
// fit into a scenario file.
const RoundSteps = 7000

// Fleet is the hosts to use. They must be Available, with no fault.
type Fleet struct {
	Hosts []string
	// Simulated hosts go on booting after another sequence's fault of the whole lab, and
	// take no time. VMs do neither, and so have their sequences one at a time.
	Simulated bool
}

// Plan gives out steps, each a line of a scenario file.
type Plan struct {
	random *rand.Rand
	fleet  Fleet
	hosts  []*host
	idle   []*host
	// now counts the steps so far. It is the plan's only clock.
	now     int
	running []*sequence
	// outage is the sequence that has DHCP down, if one has.
	outage *sequence
	// labFaults counts the faults of the whole lab, and the next is due at labFaultAt.
	labFaults, labFaultAt int
	labFaultOrder         []int
}

// host is the state that a host will have once its sequence has ended.
type host struct {
	name string
	used bool
	// machine is the one that it runs, if any.
	machine string
}

// sequence is the steps that a host has yet to go through.
type sequence struct {
	*host
	// neighbour, if set, is a second host that has no other sequence meanwhile.
	neighbour *host
	random    *rand.Rand
	steps     []plannedStep
	// due is when the first of them is.
	due int
}

// plannedStep is a step that is due after some steps of other sequences. With zero,
// none comes in between.
type plannedStep struct {
	after int
	line  string
}

// New returns the plan for one round of a seed.
func New(seed uint64, round int, fleet Fleet) *Plan {
	p := &Plan{random: rand.New(rand.NewPCG(seed, uint64(round))), fleet: fleet}
	for _, name := range fleet.Hosts {
		p.hosts = append(p.hosts, &host{name: name})
	}
	p.idle, p.labFaultAt = slices.Clone(p.hosts), p.labFaultGap()/5
	return p
}

// Next returns one more step.
func (p *Plan) Next() string {
	room := len(p.idle) > 0 && (p.fleet.Simulated || len(p.running) == 0)
	if room && (len(p.running) == 0 || p.running[0].due > p.now) {
		s := &sequence{host: p.take(), random: p.random}
		p.fill(s)
		p.running = slices.Insert(p.running, 0, s)
	}
	return p.advance()
}

// take returns one of the idle hosts, which then is idle no longer.
func (p *Plan) take() *host {
	i := p.random.IntN(len(p.idle))
	h := p.idle[i]
	p.idle, h.used = slices.Delete(p.idle, i, i+1), true
	return h
}

// advance takes the step that is due first.
func (p *Plan) advance() string {
	// No host boots without DHCP, so a wait could block the heal that it depends on.
	for p.outage != nil && strings.HasPrefix(p.running[0].steps[0].line, "wait:") {
		p.postpone(p.outage.due + 1)
	}
	s := p.running[0]
	line := s.steps[0].line
	switch p.now++; line {
	case dhcpDown:
		p.outage = s
	case dhcpUp:
		p.outage = nil
	}
	switch s.steps = s.steps[1:]; {
	case len(s.steps) == 0:
		p.running, p.idle = p.running[1:], append(p.idle, s.host)
		if s.neighbour != nil {
			p.idle = append(p.idle, s.neighbour)
		}
	case s.steps[0].after == 0:
		s.due = 0
	default:
		p.postpone(p.now + s.steps[0].after)
	}
	return line
}

// postpone puts the first sequence behind all that are due by then.
func (p *Plan) postpone(due int) {
	s, others := p.running[0], p.running[1:]
	s.due = due
	place, _ := slices.BinarySearchFunc(others, due+1, func(other *sequence, due int) int { return other.due - due })
	p.running = slices.Insert(others, place, s)
}

// Ending finishes the sequences that have begun, which heals every fault, and then
// requires each host to settle.
func (p *Plan) Ending() (lines []string) {
	for len(p.running) > 0 {
		lines = append(lines, p.advance())
	}
	for _, h := range p.hosts {
		if s := (&sequence{host: h, random: p.random}); h.used {
			s.awaitSettled(0)
			for _, b := range s.steps {
				lines = append(lines, b.line)
			}
		}
	}
	return lines
}
