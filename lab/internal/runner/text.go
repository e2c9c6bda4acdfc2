package runner

import (
	"regexp"
	"strings"
	"unicode"
)

// styling matches the sequences that colour a terminal or move its cursor.
var styling = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// printable keeps a command, a file or the cluster from steering the user's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, styling.ReplaceAllString(text, ""))
}
