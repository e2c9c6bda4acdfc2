package yamlfile

import (
	"fmt"

	"github.com/beskar7-lab/beskar7/internal/truncate"
)

// The limits of a file. docs/lab/scenarios.md states them.
const (
	maxBytes = 1 << 20
	maxDepth = 100
	// maxLine is the length of a word, a path or a line of text. It is Linux's PATH_MAX.
	maxLine = 4096

	// These hold for a file and its manifests together, with aliases written out.
	maxValues    = 300_000
	maxAliased   = 120_000
	maxTextBytes = 8 << 20
)

// The limits of what is said about a file, and of the work spent on saying it well.
const (
	// maxShown is how many problems an error lists, and maxReports after how many the check ends.
	maxShown   = 20
	maxReports = 1000
	// maxExcerpt and maxPathExcerpt are how many characters of the file a problem quotes.
	maxExcerpt     = 70
	maxPathExcerpt = 200
	// maxList is the length of a list of valid words, and maxProblem that of a whole problem.
	maxList    = 1600
	maxProblem = 2000
	// maxFlowValues is more than any line has room for.
	maxFlowValues = 200
	// maxComparisons is enough for maxShown misspelled hosts in the largest lab.
	maxComparisons = 25_000
	// maxReparsed is how many bytes are parsed again to find the line of a syntax error.
	maxReparsed = 3 * maxBytes
)

var tooDeep = fmt.Sprintf("lists, maps and merge keys are nested more than %d deep; flatten them, or close a bracket that is left open", maxDepth)

// usage is what a file and its manifests have used of the limits that they share.
type usage struct {
	values, aliased, textBytes     int
	reports, comparisons, reparsed int
	// refused is set once the content is past a limit, or too costly to go on with.
	refused bool
}

// stopped reports whether the check has ended early. The file then has a problem that says why.
func (u *usage) stopped() bool { return u.refused || u.reports >= maxReports }

// refuse notes a problem that ends the check.
func (f *File) refuse(line int, format string, args ...any) {
	f.errorf(line, format, args...)
	f.used.refused = true
}

// Excerpt shortens text from a file, for a problem to quote.
func Excerpt(text string) string { return truncate.Middle(text, maxExcerpt) }

// PathExcerpt is Excerpt with room for any ordinary path.
func PathExcerpt(path string) string { return truncate.Middle(path, maxPathExcerpt) }
