// Package support makes the archive that a user can hand to others: it gathers
// a cluster's objects, and takes the secrets out of them and out of logs.
package support

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	mark = "[secret]"
	// minValue is the length below which a line of bootstrap data is mere syntax.
	minValue = 8
	// minStart is how much of a value gives it away where the rest was cut off.
	minStart = 20
	// maxLine bounds memory. A longer line is left out, since a secret could span its pieces.
	maxLine = 256 << 10
	tooLong = "[a line of more than 256 KiB is left out]\n"
)

// Redactor replaces secrets: those that it was told, and all that looks like one.
type Redactor struct {
	// values are filed by their first minValue bytes.
	values map[string][]string
}

// NewRedactor returns one that knows each line of each value.
func NewRedactor(values []string) Redactor {
	r := Redactor{values: map[string][]string{}}
	for _, value := range values {
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) < minValue {
				continue
			}
			quoted := strconv.Quote(line)
			for _, spelling := range []string{line, quoted[1 : len(quoted)-1]} {
				if key := spelling[:minValue]; !slices.Contains(r.values[key], spelling) {
					r.values[key] = append(r.values[key], spelling)
				}
			}
		}
	}
	return r
}

func (r Redactor) findValues(line string) (spans []span) {
	for i := 0; i+minValue <= len(line); i++ {
		for _, value := range r.values[line[i:i+minValue]] {
			same := minValue
			for same < len(value) && i+same < len(line) && value[same] == line[i+same] {
				same++
			}
			if same >= min(len(value), minStart) {
				spans = append(spans, span{i, i + same})
			}
		}
	}
	return spans
}

// line searches the whole line in each way before it replaces anything, so that no
// replacement hides what another search goes by.
func (r Redactor) line(whole string, earlier speakers) string {
	line := strings.TrimRight(whole, "\r\n")
	spans := slices.Concat(r.findValues(line), findPatterns(line), earlier.find(line))
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var clean strings.Builder
	done := 0
	for _, s := range spans {
		if s.from == s.to {
			continue
		}
		if s.from > done || done == 0 {
			clean.WriteString(line[done:s.from] + mark)
		}
		done = max(done, s.to)
	}
	return clean.String() + whole[done:]
}

// Text redacts a string of any number of lines.
func (r Redactor) Text(text string) string {
	var clean strings.Builder
	earlier := speakers{}
	for line := range strings.Lines(text) {
		clean.WriteString(r.line(line, earlier))
	}
	return clean.String()
}

// Copy redacts a stream.
func (r Redactor) Copy(to io.Writer, from io.Reader) error {
	in, out, earlier := bufio.NewReaderSize(from, maxLine), bufio.NewWriter(to), speakers{}
	for {
		line, err := in.ReadSlice('\n')
		clean := r.line(string(line), earlier)
		for errors.Is(err, bufio.ErrBufferFull) {
			clean = tooLong
			_, err = in.ReadSlice('\n')
		}
		if _, err := out.WriteString(clean); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
	}
}

// tree redacts decoded JSON in place, which keeps it valid whatever is replaced.
func (r Redactor) tree(node any) any {
	switch node := node.(type) {
	case string:
		return r.Text(node)
	case []any:
		afterFlag := false
		for i, item := range node {
			text, _ := item.(string)
			if node[i] = r.tree(item); afterFlag && !strings.HasPrefix(text, "--") {
				node[i] = mark
			}
			afterFlag = strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && secretName.MatchString(text)
		}
	case map[string]any:
		// A container's or a Cluster's variable has its name beside its value.
		variable, _ := node["name"].(string)
		for key, value := range node {
			text, _ := value.(string)
			if (text != "" && secretName.MatchString(key)) || (key == "value" && secretName.MatchString(variable)) {
				node[key] = mark
			} else {
				node[key] = r.tree(value)
			}
		}
	}
	return node
}
