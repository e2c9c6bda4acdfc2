// Package chaos makes up a scenario as it goes. Each host has one story after
// another, and the stories of all are shuffled together.
//
// The steps follow from the seed and the hosts alone, never from what the lab does.
// So a story may only wait for what a sound provider must bring about, and the
// steps so far are a file that tells the same again.
package chaos

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// RoundSteps is the most that one plan should give before its ending. So many fit
// into a scenario file.
const RoundSteps = 7000

// Fleet is the hosts to use. They must be Available, with no fault.
type Fleet struct {
	Hosts []string
	// Simulated hosts go on booting after another story's fault of the whole lab, and
	// take no time. VMs do neither, and so have their stories one at a time.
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
	running []*story
	// outage is the story that has DHCP down, if one has.
	outage *story
	// labFaults counts the faults of the whole lab, and the next is due at labFaultAt.
	labFaults, labFaultAt int
	labFaultOrder         []int
}

// host is what one will be like when its story has ended.
type host struct {
	name string
	used bool
	// machine is the one that it runs, if any.
	machine string
}

// story is what is yet to happen to a host.
type story struct {
	*host
	// neighbour, if set, is a second host that has no other story meanwhile.
	neighbour *host
	random    *rand.Rand
	beats     []beat
	// due is when the first of them is.
	due int
}

// beat is a step that comes some steps after the one before it. Zero lets no
// other story in between.
type beat struct {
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
		s := &story{host: p.take(), random: p.random}
		p.tell(s)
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
	// No host boots without DHCP, so a wait could keep its own remedy from coming.
	for p.outage != nil && strings.HasPrefix(p.running[0].beats[0].line, "wait:") {
		p.postpone(p.outage.due + 1)
	}
	s := p.running[0]
	line := s.beats[0].line
	switch p.now++; line {
	case dhcpDown:
		p.outage = s
	case dhcpUp:
		p.outage = nil
	}
	switch s.beats = s.beats[1:]; {
	case len(s.beats) == 0:
		p.running, p.idle = p.running[1:], append(p.idle, s.host)
		if s.neighbour != nil {
			p.idle = append(p.idle, s.neighbour)
		}
	case s.beats[0].after == 0:
		s.due = 0
	default:
		p.postpone(p.now + s.beats[0].after)
	}
	return line
}

// postpone puts the first story behind all that are due by then.
func (p *Plan) postpone(due int) {
	s, others := p.running[0], p.running[1:]
	s.due = due
	place, _ := slices.BinarySearchFunc(others, due+1, func(other *story, due int) int { return other.due - due })
	p.running = slices.Insert(others, place, s)
}

// Ending finishes the stories that have begun, which heals every fault, and then
// requires each host to be at rest.
func (p *Plan) Ending() (lines []string) {
	for len(p.running) > 0 {
		lines = append(lines, p.advance())
	}
	for _, h := range p.hosts {
		if s := (&story{host: h, random: p.random}); h.used {
			s.settled(0)
			for _, b := range s.beats {
				lines = append(lines, b.line)
			}
		}
	}
	return lines
}
