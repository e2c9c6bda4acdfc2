// Package printable escapes text from a guest, a command, a file or the cluster, so that
// it cannot control the user's terminal or corrupt a report.
package printable

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// styling matches the sequences that colour a terminal or move its cursor.
var styling = regexp.MustCompile("\x1b\\[[0-?]*[ -/]*[@-~]")

// Text drops terminal styling, and escapes any other character that is invisible
// or would reorder the text around it.
func Text(text string) string {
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

// Line is Text on one line.
func Line(text string) string { return strings.ReplaceAll(Text(text), "\n", " ") }

// ShellQuoted returns text in quotes, as one word for a POSIX shell.
func ShellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
