package yamlfile

import (
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"
)

const (
	notText      = "this is not UTF-8 text, or holds a control character; save the file as plain UTF-8"
	notASpace    = "this line has a no-break space, as text from a web page may; retype its spaces"
	noBreakSpace = "\u00a0"
)

var (
	errorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	badBytes    = regexp.MustCompile(`UTF-8|Unicode character$|control characters`)
	tabIndent   = regexp.MustCompile(`^[ -]*\t`)
)

// syntaxError notes the parser's error. The text ends where the parser stopped reading.
func (f *File) syntaxError(text []byte, err error) {
	lines := bytes.SplitAfter(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	i := f.failingLine(lines, err)
	switch {
	case strings.Contains(cause, "unknown anchor"):
		f.errorf(i+1, "an alias names no earlier anchor; define it with &, or quote a value that starts with *")
	case strings.Contains(cause, "exceeded max depth"):
		f.refuse(i+1, "%s", tooDeep)
	case badBytes.MatchString(cause):
		f.errorf(i+1, notText)
	case tabIndent.Match(lines[i]):
		f.errorf(i+1, "this line is indented with a tab, which YAML forbids; use spaces")
	case bytes.HasPrefix(lines[i], []byte("```")):
		f.errorf(i+1, "this is a Markdown fence; remove the lines with ```")
	case bytes.Contains(lines[i], []byte(noBreakSpace)):
		f.errorf(i+1, notASpace)
	case i > 0 && bytes.Contains(lines[i-1], []byte(":"+noBreakSpace)):
		// Such a key reads as text, and the line after it is the first to fail.
		f.errorf(i, notASpace)
	default:
		f.errorf(i+1, "this is not valid YAML (%s); check the indentation, brackets and quotes, and quote text that holds a colon", cause)
	}
	// No other limit counts what could not be parsed, so several such manifests end the check.
	if f.used.reparsed >= maxReparsed {
		f.used.refused = true
	}
}

// failingLine returns the index of the line to fix. The parser names no line, or one
// near the start of the enclosing block. The line to fix ends the shortest part of the
// file that fails in the same way. In a large file the search may give up a few lines late.
func (f *File) failingLine(lines [][]byte, err error) int {
	first, last := 0, len(lines)-1
	try := func(i int) {
		if i < first || i >= last {
			return
		}
		part := bytes.Join(lines[:i+1], nil)
		f.used.reparsed += len(part)
		_, _, partErr := parse(part)
		if partErr != nil && (partErr.Error() == err.Error() || badBytes.MatchString(err.Error()) && badBytes.MatchString(partErr.Error())) {
			last = i
		} else {
			first = i + 1
		}
	}
	// A quote that is left open is on the line that the parser names, far from where it stopped.
	if strings.Contains(err.Error(), "unexpected end of stream") && f.used.reparsed < maxReparsed {
		named, _ := strconv.Atoi(errorPrefix.FindStringSubmatch(err.Error())[1])
		first = min(max(named-1, 0), last)
		try(first)
	}
	// Any other mistake is near the end, so the search starts there.
	for back := 1; first < last && f.used.reparsed < maxReparsed; back = min(2*back, len(lines)) {
		try(max(last-back, (first+last)/2))
	}
	return last
}

// lineReader gives out one line at a time, so that it knows how far a parser has come.
type lineReader struct {
	text []byte
	read int
}

func (r *lineReader) Read(buffer []byte) (int, error) {
	if r.read == len(r.text) {
		return 0, io.EOF
	}
	next := r.text[r.read:min(r.read+len(buffer), len(r.text))]
	if end := bytes.IndexByte(next, '\n'); end >= 0 {
		next = next[:end+1]
	}
	r.read += len(next)
	return copy(buffer, next), nil
}
