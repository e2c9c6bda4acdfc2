package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// lineLimit is the most characters of one line that the timeline shows.
const lineLimit = 500

// styling matches the sequences that colour a terminal or move its cursor.
var styling = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// printable drops terminal styling, and spells out whatever else would be
// invisible or would reorder the text around it.
func printable(text string) string {
	var out strings.Builder
	for _, r := range styling.ReplaceAllString(text, "") {
		switch {
		case r == '\r':
		case r == '\n' || r == '\t' || unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// clip returns at most limit printable characters, and marks a cut.
func clip(text string, limit int) string {
	runes := []rune(printable(text))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

func line(text string) string { return clip(text, lineLimit) }

// duration tells milliseconds apart, as many steps take no longer.
func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// summary splits a failure into its first line and the rest.
func (s Scenario) summary() (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimSpace(printable(s.Failure)), "\n")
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
