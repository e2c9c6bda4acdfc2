package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/fault"
)

// drawn describes each mark as "shape class from+width, tier: label", by row.
func drawn(l lane) map[string][]string {
	rows := map[string][]string{}
	for _, r := range l.Rows {
		for _, m := range r.Marks {
			text := fmt.Sprintf("%s %s %v+%v, %d: %s %s", m.Shape, m.Class, m.X, m.Width, m.Tier, m.Label, m.Side)
			rows[r.Name] = append(rows[r.Name], strings.TrimSpace(text))
		}
	}
	return rows
}

func request(s float64, method string, status int) journal.Event {
	e := event(s, journal.BMC, method)
	e.Status = status
	return e
}

func erasing(s float64) journal.Event {
	e := event(s, journal.Erase, journal.Started)
	e.Text = "erasing vda"
	return e
}

func TestRows(t *testing.T) {
	for name, test := range map[string]struct {
		events []journal.Event
		want   map[string][]string
	}{
		"earlier events give the starting state, and a new consumer splits no state": {
			[]journal.Event{
				about("host-0", "old", event(-9, journal.State, "Ready")),
				event(-5, journal.State, "Available"),
				event(-4, journal.Netboot, ""),
				about("host-0", "m1", event(10, journal.State, "Available")),
				about("host-0", "m1", event(20, journal.State, "InUse")),
				about("host-0", "m1", event(21, journal.State, "Inspecting")),
				event(80, journal.State, "Available"),
			},
			map[string][]string{
				"State": {
					"band idle 0+20, 0: Available", "band claimed 20+1, 0:", "band inspecting 21+59, 0: Inspecting",
					"band idle 80+20, 0: Available", "pin callout claimed 20+0, 1: InUse after",
				},
				"Consumer": {"band plain 10+70, 0: m1"},
			},
		},
		"overlapping faults take a tier each": {
			[]journal.Event{
				event(-9, journal.Fault, fault.PowerCut),
				event(-8, journal.Fault, fault.BMCCert), event(-7, journal.Heal, fault.BMCCert),
				event(-5, journal.Fault, fault.BMCKill),
				event(10, journal.Fault, fault.LinkDown),
				event(12, journal.Fault, fault.LinkDown),
				event(15, journal.Fault, fault.PowerCut),
				about("host-1", "", event(20, journal.Heal, fault.BMCKill)),
				event(30, journal.Heal, fault.BMCKill),
				event(40, journal.Heal, fault.ImageCut),
				event(95, journal.Fault, fault.BMCSlow), event(96, journal.Heal, fault.BMCSlow),
			},
			map[string][]string{"Faults": {
				"band fault 0+30, 0: bmc-kill", "band fault 10+90, 1: link-down, not healed", "pin fault 15+0, 2: power-cut after",
				"pin finished 40+0, 0: image-cut healed after", "band fault 95+1, 0: bmc-slow before",
			}},
		},
		"a reboot leaves the power on": {
			[]journal.Event{
				event(-5, journal.Power, journal.Off), event(1, journal.Power, journal.On), event(10, journal.Netboot, ""),
				event(50, journal.Power, journal.Reboot), event(90, journal.Power, journal.Off),
			},
			map[string][]string{"Power": {
				"band off 0+1, 0:", "band on 1+89, 0: On", "band off 90+10, 0: Off",
				"pin reboot 50+0, 1: Reboot after", "pin netboot 10+0, 1: Netboot after",
			}},
		},
		"an erase is cut off and made again, and a machine's run is not drawn": {
			[]journal.Event{
				event(1, journal.Run, journal.Provisioning), event(5, journal.Power, journal.On),
				event(10, journal.Run, journal.Erasing), erasing(12), event(30, journal.Power, journal.Off),
				event(40, journal.Run, journal.Erasing), erasing(42), event(60, journal.Erase, journal.Finished), event(65, journal.Power, journal.Off),
				event(80, journal.Run, journal.Inspecting),
			},
			map[string][]string{
				"Power":     {"band on 5+25, 0: On", "band off 30+70, 0: Off"},
				"Inspector": {"band cleaning 10+20, 0: Erasing", "band cleaning 40+25, 0: Erasing", "band inspecting 80+20, 0: Inspecting"},
				"Erase":     {"band cleaning 12+18, 0: erasing vda", "band cleaning 42+18, 0: erasing vda", "pin finished 60+0, 1: Finished after"},
			},
		},
		"a download is cut, resumed and held": {
			[]journal.Event{
				event(10, journal.Download, journal.Started), event(11, journal.Download, journal.Cut),
				event(20, journal.Download, journal.Resumed), event(40, journal.Download, journal.Held),
				event(70, journal.Download, journal.Continued), event(71, journal.Download, journal.Finished),
			},
			map[string][]string{"Image": {
				"band busy 10+1, 0:", "band busy 20+20, 0: Resumed", "band held 40+30, 0: Held", "band busy 70+1, 0:",
				"pin finished 71+0, 1: Finished after", "pin cut 11+0, 1: Cut after",
			}},
		},
		"reads hide neither a write nor an error": {
			[]journal.Event{
				request(10, "GET", 200), request(10.01, "GET", 200), request(10.02, "POST", 204), request(10.03, "GET", 401), request(11, "GET", 0),
				event(20, journal.Connection, "BMCUnreachable"), event(60, journal.Connection, "RedfishConnected"),
			},
			map[string][]string{
				"BMC requests":   {"tick read 10+0, 0:", "tick write 10.02+0, 0:", "tick read refused 10.03+0, 0:", "tick read 11+0, 0:"},
				"BMC connection": {"band warning 20+40, 0: BMCUnreachable", "band plain 60+40, 0: RedfishConnected"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario(test.events...)
			_, hosts := s.lanes(s.axis())
			assert.Equal(t, test.want, drawn(hosts[0]))
		})
	}
}

func TestAMachineIsDrawnWithTheHostThatItClaims(t *testing.T) {
	s := scenario(
		about("", "m1", event(0, journal.Machine, "Waiting")),
		about("host-0", "m1", event(20, journal.Machine, "Provisioned")),
		about("", "m1", event(50, journal.Machine, journal.Deleted)),
		about("", "m1", event(60, journal.Machine, "Waiting")),
	)
	lab, hosts := s.lanes(s.axis())
	assert.Equal(t, map[string][]string{"Machine m1": {"band plain 0+20, 0: Waiting", "band good 20+30, 0: Provisioned"}}, drawn(hosts[0]))
	assert.Equal(t, map[string][]string{"Machine m1": {"band plain 60+40, 0: Waiting"}}, drawn(lab))
	assert.Empty(t, s.Events[0].Host, "the caller's events stay as they were")
}

func TestACrowdedRowStopsGrowing(t *testing.T) {
	var pins []mark
	for i := range 20 {
		pins = append(pins, mark{Shape: pinShape, X: 10, Label: fmt.Sprint("action ", i)})
	}
	r := row{Marks: stack(pins, 0)}
	require.Len(t, r.Marks, 20)
	assert.Equal(t, maxTiers, r.Tiers())
	assert.Equal(t, "action 6", r.Marks[6].Label)
	assert.Empty(t, r.Marks[7].Label)
}

func TestMergedTicksAreCounted(t *testing.T) {
	tick := mark{Shape: tickShape, X: 10, Title: "GET"}
	assert.Equal(t, []mark{{Shape: tickShape, X: 10, Title: "GET\nand 2 more"}}, merge([]mark{tick, tick, tick}))
}

func TestTheAxisHasRoundGridLinesAndCoversLateEvents(t *testing.T) {
	all := scenario(event(125, journal.Power, journal.Off)).axis().gridLines()
	assert.Equal(t, []gridLine{{0, "0 s"}, {16, "20 s"}, {32, "40 s"}, {48, "60 s"}, {64, "80 s"}, {80, "100 s"}, {96, "120 s"}}, all)
	assert.Equal(t, []gridLine{{0, "0 s"}, {100, "1 s"}}, Scenario{}.axis().gridLines())
}
