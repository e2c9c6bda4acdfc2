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

// The limits on error messages, and on the work of finding their lines and suggestions.
const (
	// An error lists maxShown problems, and the check ends after maxReports.
	maxShown   = 20
	maxReports = 1000
	// maxExcerpt and maxPathExcerpt are how many characters of the file a problem quotes.
	maxExcerpt     = 70
	maxPathExcerpt = 200
	// maxList is the length of a list of valid words, and maxProblem that of a whole problem.
	maxList    = 1600
	maxProblem = 2000
	// maxFlowValues is how many keys and values Flow shows, which is more than fit on a line.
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
	// aborted is set once the content is past a limit, or too costly to check further.
	aborted bool
}

// stopped reports whether the check has ended early. The file then has a problem that says why.
func (u *usage) stopped() bool { return u.aborted || u.reports >= maxReports }

// abort records a problem that ends the check.
func (f *File) abort(line int, format string, args ...any) {
	f.errorf(line, format, args...)
	f.used.aborted = true
}

// Excerpt shortens text from a file, for a problem to quote.
func Excerpt(text string) string { return truncate.Middle(text, maxExcerpt) }

// PathExcerpt is Excerpt with room for any ordinary path.
func PathExcerpt(path string) string { return truncate.Middle(path, maxPathExcerpt) }
