package report

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	// pixels is the width of a track at its widest.
	pixels = 1000
	// maxTiers bounds the height of a row.
	maxTiers = 8
	// labelLimit is the most characters in a mark's label.
	labelLimit = 40
	// The width of a character, and of what surrounds a label, in percent of a
	// track at its narrowest.
	characterWidth, labelMargin = 1.2, 3.0
)

// A band lasts, a pin is a symbol with a label, and a tick is one of many.
const (
	bandShape = "band"
	pinShape  = "pin"
	tickShape = "tick"
)

// mark is something drawn on a track. X and Width are percentages.
type mark struct {
	Shape, Class       string
	X, Width           float64
	Label, Title, Link string
	// Tier is its line within the row, from the top.
	Tier int
	// Side is "before" or "after" for a label that is not inside the mark.
	Side string
}

// row is one named track of a lane.
type row struct {
	Name, Class string
	Marks       []mark
}

// Tiers returns how many lines the row needs.
func (r row) Tiers() int {
	tiers := 1
	for _, m := range r.Marks {
		tiers = max(tiers, m.Tier+1)
	}
	return tiers
}

func (m mark) labelWidth() float64 {
	return labelMargin + characterWidth*float64(utf8.RuneCountInString(m.Label))
}

// holdsLabel allows for a track that is wider than the narrowest: a label inside
// a band is cut short at worst, and never runs into another.
func (m mark) holdsLabel() bool { return m.Width >= 0.7*m.labelWidth() }

func (m mark) roomAfter() bool { return m.X+m.Width+m.labelWidth() <= 100 }

// merge folds marks that look alike and fall on the same pixels into the first.
func merge(marks []mark) []mark {
	type look struct {
		class, label string
		from, to     int
	}
	var merged []mark
	index, hidden := map[look]int{}, map[int]int{}
	for _, m := range marks {
		key := look{m.Class, m.Label, int(m.X * pixels / 100), int((m.X + m.Width) * pixels / 100)}
		if i, seen := index[key]; seen {
			hidden[i]++
			continue
		}
		index[key] = len(merged)
		merged = append(merged, m)
	}
	for i, n := range hidden {
		merged[i].Title += fmt.Sprintf("\nand %d more", n)
	}
	return merged
}

// stack puts each mark on the first tier, from top on, where it and its label
// cover no other. Where there is none, the mark goes without its label.
func stack(marks []mark, top int) []mark {
	marks = merge(marks)
	type extent struct{ from, to float64 }
	var taken [maxTiers - 1][]extent
	for i := range marks {
		m := &marks[i]
		from, to := m.X, m.X+m.Width
		switch {
		case m.holdsLabel():
		case m.roomAfter():
			m.Side, to = "after", to+m.labelWidth()
		default:
			m.Side, from = "before", from-m.labelWidth()
		}
		tier := slices.IndexFunc(taken[:], func(others []extent) bool {
			return !slices.ContainsFunc(others, func(other extent) bool { return other.from < to && from < other.to })
		})
		if tier < 0 {
			tier, m.Label = len(taken), ""
		} else {
			taken[tier] = append(taken[tier], extent{from, to})
		}
		m.Tier = top + tier
	}
	return marks
}

// dropLabels removes the label of each band of that class that is too short for it.
func dropLabels(class string, bands []mark) []mark {
	for i, band := range bands {
		if band.Class == class && !band.holdsLabel() {
			bands[i].Label = ""
		}
	}
	return bands
}

// strip lays bands end to end, with pins below them. A band that is too short
// for its label gets a pin that carries it.
func strip(bands []mark, pins ...mark) []mark {
	bands = merge(bands)
	for i, band := range bands {
		if band.Label != "" && !band.holdsLabel() {
			band.Shape, band.Class, band.Width = pinShape, "callout "+band.Class, 0
			pins = append(pins, band)
			bands[i].Label = ""
		}
	}
	// The pin that lies furthest towards its label's side goes on top, so that the
	// lines up to the bands cross no label.
	order := func(m mark) float64 {
		if m.roomAfter() {
			return -m.X
		}
		return m.X
	}
	slices.SortStableFunc(pins, func(a, b mark) int { return cmp.Compare(order(a), order(b)) })
	return append(bands, stack(pins, min(len(bands), 1))...)
}
