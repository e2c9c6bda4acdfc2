// Package yamlfile reads the YAML files that users write. It is strict, and it
// gathers every problem of a file, each with its line and a remedy.
//
// The parser is go.yaml.in/yaml/v3. github.com/goccy/go-yaml has better positions
// in its errors, but v1.19.2 loses on these measurements:
//   - It changes files silently. It drops every document after an empty one, which
//     Helm's output can have, and reads "a:\n-\nb: 1" as {a: [{b: 1}]}.
//   - With CRLF line ends it counts a comment as two lines.
//   - Its cost is quadratic in the keys of a map, in documents and in depth. A map of
//     20,000 keys (184 KiB) takes 3 s and allocates 1.6 GiB, against 0.06 s and 10 MiB.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/lab/internal/output/printable"
)

// Read returns the content of a file or a pipe, of at most 1 MiB.
func Read(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, unreadable(path, err)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory; name a YAML file", PathExcerpt(path))
	case info.Mode()&(fs.ModeDevice|fs.ModeSocket) != 0 && path != "/dev/stdin":
		return nil, fmt.Errorf("%s is neither a file nor a pipe; name a YAML file", PathExcerpt(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB; name a smaller file", PathExcerpt(path))
	}
	return data, nil
}

func unreadable(path string, err error) error {
	remedy := "check the path"
	if errors.Is(err, fs.ErrPermission) {
		remedy = "check its permissions"
	}
	return fmt.Errorf("cannot read %s: %w; %s", PathExcerpt(path), cmp.Or(errors.Unwrap(err), err), remedy)
}

// Problem is one mistake in a file.
type Problem struct {
	Line int
	// Text is "cause; remedy".
	Text string
}

// File gathers the problems of one file.
type File struct {
	name string
	// problems maps each problem to the order in which it was found. It is a map
	// because an alias repeats the problems of its anchor.
	problems map[Problem]int
	used     *usage
}

// New returns a File whose problems carry that name.
func New(name string) *File {
	return &File{name: name, problems: map[Problem]int{}, used: &usage{}}
}

// Include passes to read the documents of another file, such as a manifest, that the node
// names or holds. Both files count against the same limits. The other file's problems are
// reported at the node, and ok is true if it has none.
func (n Node) Include(name string, data []byte, read func(documents []Node)) (ok bool) {
	inner := &File{problems: map[Problem]int{}, used: n.file.used}
	read(inner.Documents(data))
	for _, problem := range inner.Problems() {
		n.file.record(n.line, fmt.Sprintf("line %d of %s: %s", problem.Line, PathExcerpt(name), problem.Text))
	}
	return len(inner.problems) == 0
}

func (f *File) errorf(line int, format string, args ...any) {
	if !f.used.stopped() {
		f.used.reports++
		f.record(line, fmt.Sprintf(format, args...))
	}
}

func (f *File) record(line int, text string) {
	problem := Problem{line, printable.Line(truncate.Middle(text, maxProblem))}
	if _, known := f.problems[problem]; !known {
		f.problems[problem] = len(f.problems)
	}
}

// Problems returns what has been found so far, by line.
func (f *File) Problems() []Problem {
	return slices.SortedFunc(maps.Keys(f.problems), func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, f.problems[a]-f.problems[b])
	})
}

// Err lists the problems as "FILE:LINE: cause; remedy". It is nil if there is none.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	var lines []string
	for i, problem := range f.Problems() {
		if i == maxShown {
			more := fmt.Sprint(len(f.problems) - i)
			if f.used.stopped() {
				more = "at least " + more
			}
			lines = append(lines, fmt.Sprintf("%s:%d: and %s more from here on; fix those above first", f.name, problem.Line, more))
			break
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", f.name, problem.Line, problem.Text))
	}
	return errors.New(strings.Join(lines, "\n"))
}
