package report

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// maxGridLines keeps the labels of an axis apart.
const maxGridLines = 10

// axis turns times into percentages of a track's width.
type axis struct {
	began, ended time.Time
}

// gridLine is a labelled point on an axis.
type gridLine struct {
	X     float64
	Label string
}

// axis covers the scenario, and any step or event that came later.
func (s Scenario) axis() axis {
	ends := []time.Time{s.Began.Add(s.Took)}
	for _, step := range s.Steps {
		ends = append(ends, step.Began.Add(step.Took))
	}
	for _, e := range s.Events {
		ends = append(ends, e.Time)
	}
	return axis{s.Began, slices.MaxFunc(ends, time.Time.Compare)}
}

func (a axis) length() time.Duration { return max(a.ended.Sub(a.began), time.Second) }

func (a axis) x(t time.Time) float64 {
	return round(min(max(100*t.Sub(a.began).Seconds()/a.length().Seconds(), 0), 100))
}

func round(percent float64) float64 { return math.Round(percent*100) / 100 }

// clock formats a time in seconds since the axis began.
func (a axis) clock(t time.Time) string {
	return fmt.Sprintf("%.2f", max(t.Sub(a.began), 0).Seconds())
}

// interval is the round time between two gridLines.
func (a axis) interval() time.Duration {
	for unit := time.Second; ; unit *= 10 {
		for _, interval := range []time.Duration{unit, 2 * unit, 5 * unit} {
			if a.length()/maxGridLines <= interval {
				return interval
			}
		}
	}
}

func (a axis) gridLines() []gridLine {
	var all []gridLine
	// A length that overflowed must not make the loop endless.
	for at := time.Duration(0); at <= a.length() && len(all) <= maxGridLines; at += a.interval() {
		all = append(all, gridLine{a.x(a.began.Add(at)), fmt.Sprintf("%.0f s", at.Seconds())})
	}
	return all
}

// band draws the time between from and to.
func (a axis) band(from, to time.Time, class, label, text string) mark {
	if from.Before(a.began) {
		from = a.began
	}
	return mark{
		Shape: bandShape, Class: class, Label: shorten(label, labelLimit),
		X: a.x(from), Width: round(a.x(to) - a.x(from)),
		Title: fmt.Sprintf("%s to %s s (%s): %s", a.clock(from), a.clock(to), duration(to.Sub(from)), line(text)),
	}
}

// point draws a moment.
func (a axis) point(at time.Time, shape, class, label, text string) mark {
	return mark{
		Shape: shape, Class: class, Label: shorten(label, labelLimit),
		X: a.x(at), Title: a.clock(at) + " s: " + line(text),
	}
}
