package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

// lineLimit is the most characters of one line that the timeline shows.
const lineLimit = 500

// shorten makes text printable, and cuts it to size characters.
func shorten(text string, size int) string { return truncate.Chars(printable.Text(text), size) }

func line(text string) string { return shorten(text, lineLimit) }

// duration shows milliseconds below a second, as many steps take no longer.
func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// took is empty for what never began.
func took(outcome Outcome, d time.Duration) string {
	if outcome == Skipped {
		return ""
	}
	return duration(d)
}

// summary splits a failure into its first line and the rest.
func (s Scenario) summary() (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimSpace(printable.Text(s.Failure)), "\n")
	return first, rest
}

// count returns how many scenarios ended in that way.
func (r Run) count(outcome Outcome) int {
	n := 0
	for _, s := range r.Scenarios {
		if s.Outcome == outcome {
			n++
		}
	}
	return n
}
