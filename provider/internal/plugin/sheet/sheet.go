// Package sheet reads a rack's inventory from a CSV file, as people save it.
package sheet

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// The limits of a sheet.
const (
	MaxSize = 8 << 20
	MaxRows = 10_000

	// maxProblems is how many mistakes one error lists.
	maxProblems = 20
)

// Sheet is an inventory that has passed every check.
type Sheet struct {
	Rows []Row
	// Ignored has the titles of the columns that mean nothing here.
	Ignored []string
}

// Row is one server.
type Row struct {
	Line int
	// Host has a name, labels and a spec, without its Secrets.
	Host *infrav1.PhysicalHost
}

// Read checks a whole sheet. Its error has a line for each mistake, which begins with name.
func Read(name string, file io.Reader) (*Sheet, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, MaxSize>>20)
	}
	data, _, _ = transform.Bytes(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), data) // What is invalid becomes U+FFFD, not an error.
	records, titles := findHeader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if records == nil {
		return nil, fmt.Errorf("%s has no row with the columns Name and BMC Address; add that header, and save the sheet as CSV", name)
	}
	line, _ := records.FieldPos(0)
	h, err := parseHeader(titles)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	rows, problems := h.readRows(records)
	switch {
	case len(problems) > 0:
		return nil, Explain(name, problems)
	case len(rows) == 0:
		return nil, fmt.Errorf("%s has no server below its header, on line %d", name, line)
	}
	return &Sheet{Rows: rows, Ignored: h.ignored}, nil
}

// findHeader returns the header, and a reader of what follows it. The separator
// is the one that makes a header of some row.
func findHeader(text string) (*csv.Reader, []string) {
	for _, separator := range ",;\t|" {
		records := csv.NewReader(strings.NewReader(text))
		records.Comma, records.FieldsPerRecord, records.TrimLeadingSpace = separator, -1, separator != '\t'
		for {
			// A title may have any quotes, so a mistake above the header is none.
			cells, err := records.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil && isHeader(cells) {
				return records, cells
			}
		}
	}
	return nil, nil
}

func (h header) readRows(records *csv.Reader) (rows []Row, problems []Problem) {
	for count := 0; ; {
		cells, err := records.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			// Where the next row begins is anybody's guess.
			return nil, append(problems, Problem{syntax.StartLine, `a quote is out of place; put the whole cell in quotes, and write "" for one inside it`})
		} else if err != nil {
			break
		}
		for i := range cells {
			cells[i] = trim(cells[i])
		}
		if h.isEmpty(cells) {
			continue
		}
		line, _ := records.FieldPos(0)
		if count++; count > MaxRows {
			return nil, append(problems, Problem{line, fmt.Sprintf("the sheet has more than %d servers; split it", MaxRows)})
		}
		host, mistakes := h.parseRow(cells)
		for _, mistake := range mistakes {
			problems = append(problems, Problem{line, mistake})
		}
		rows = append(rows, Row{line, host})
	}
	var hosts []*infrav1.PhysicalHost
	for _, row := range rows {
		hosts = append(hosts, row.Host)
	}
	for _, clash := range Clashes(hosts) {
		first, second := rows[clash.First].Line, rows[clash.Second].Line
		problems = append(problems, Problem{second, fmt.Sprintf("lines %d and %d have the same %s; correct one, or remove it", first, second, clash.What)})
	}
	return rows, problems
}

// trim also drops the invisible characters that come with text from a web page.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Problem is a mistake on one line, with its remedy.
type Problem struct {
	Line int
	Text string
}

// Explain lists the first of a file's problems.
func Explain(name string, problems []Problem) error {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	var all []error
	for _, p := range problems[:min(len(problems), maxProblems)] {
		all = append(all, fmt.Errorf("%s:%d: %s", name, p.Line, p.Text))
	}
	if more := len(problems) - maxProblems; more > 0 {
		all = append(all, fmt.Errorf("and %d more", more))
	}
	return errors.Join(all...)
}
