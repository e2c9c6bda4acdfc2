package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hbollon/go-edlib"
	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// header has the column of each cell of a row. One that is ignored is nil.
type header struct {
	columns []*column
	ignored []string
	// hasPasswords keeps cells out of messages, since one may have slipped into the next column.
	hasPasswords bool
}

var (
	labelTitle    = regexp.MustCompile(`(?i)^labels?[\s:]+(\S+)$`)
	passwordTitle = regexp.MustCompile(`pass|pw|secret|credential`)
)

// fold drops the case, spaces and punctuation in which titles may differ.
func fold(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}

var byTitle = func() map[string]*column {
	all := map[string]*column{}
	for _, c := range columns {
		for _, title := range append([]string{c.title}, c.aliases...) {
			all[fold(title)] = c
		}
	}
	return all
}()

func isHeader(cells []string) bool {
	has := func(c *column) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return byTitle[fold(cell)] == c })
	}
	return has(nameColumn) && has(addressColumn)
}

func parseHeader(titles []string) (h header, err error) {
	seen := map[string]bool{}
	for _, title := range titles {
		title = trim(title)
		c := byTitle[fold(title)]
		if match := labelTitle.FindStringSubmatch(title); c == nil && match != nil {
			if len(validation.IsQualifiedName(match[1])) > 0 {
				return h, fmt.Errorf("the column %.80q cannot name a label; use %s", title, labelRule)
			}
			c = &column{title: "Label " + match[1], set: label(match[1])}
		}
		switch h.columns = append(h.columns, c); {
		case c != nil && seen[c.title]:
			return h, fmt.Errorf("two columns mean %s; rename one, or remove it", c.title)
		case c != nil:
			seen[c.title] = true
		case title != "":
			h.ignored = append(h.ignored, title)
			h.hasPasswords = h.hasPasswords || passwordTitle.MatchString(fold(title))
		}
	}
	// To ignore a misspelt disk hint could cost the wrong disk.
	for _, title := range h.ignored {
		if meant := misspelt(title); meant != "" && !seen[meant] {
			return h, fmt.Errorf("the column %.80q looks like %s; call it that, or something else to have it ignored", title, meant)
		}
	}
	return h, nil
}

// misspelt returns the title that is one slip away. Short words, such as None and Zone, are that close by chance.
func misspelt(title string) string {
	const shortest, longest = 6, 40
	if title = fold(title); len(title) < shortest || len(title) > longest {
		return ""
	}
	for _, c := range columns {
		for _, known := range append([]string{c.title}, c.aliases...) {
			if edlib.OSADamerauLevenshteinDistance(title, fold(known)) == 1 {
				return c.title
			}
		}
	}
	return ""
}

// isEmpty is true of a row with nothing but notes.
func (h header) isEmpty(cells []string) bool {
	for i, cell := range cells {
		if cell != "" && (i >= len(h.columns) || h.columns[i] != nil) {
			return false
		}
	}
	return true
}

func (h header) parseRow(cells []string) (host *infrav1.PhysicalHost, mistakes []string) {
	host = &infrav1.PhysicalHost{}
	if len(cells) > len(h.columns) && strings.Join(cells[len(h.columns):], "") != "" {
		return host, []string{"the row has more cells than the header; put a cell that has the separator in quotes"}
	}
	for i, c := range h.columns {
		var cell string
		if i < len(cells) {
			cell = cells[i]
		}
		switch {
		case c == nil:
		case cell == "" && (c == nameColumn || c == addressColumn):
			mistakes = append(mistakes, c.title+" is empty; fill it in, or remove the row")
		case cell != "":
			if err := c.set(host, cell); err != nil {
				mistakes = append(mistakes, fmt.Sprintf("%s%s %v", c.title, h.quote(cell), err))
			}
		}
	}
	return host, mistakes
}

func (h header) quote(cell string) string {
	if h.hasPasswords || strings.ContainsAny(cell, "@?") {
		return ""
	}
	return fmt.Sprintf(" %.80q", cell)
}
