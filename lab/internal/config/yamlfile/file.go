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
	"os"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/internal/truncate"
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

// problem is one mistake in a file. Its text is "cause; remedy".
type problem struct {
	line int
	text string
}

// File gathers the problems of one file.
type File struct {
	name string
	// problems are sorted by line.
	problems []problem
	used     *usage
}

// New returns a File whose problems carry that name.
func New(name string) *File { return &File{name: name, used: &usage{}} }

// Include passes to read the documents of another file, such as a manifest, that the node
// names or holds. Both files count against the same limits. The other file's problems are
// reported at the node, and ok is true if it has none.
func (n Node) Include(name string, data []byte, read func(documents []Node)) (ok bool) {
	inner := &File{used: n.file.used}
	read(inner.Documents(data))
	for _, problem := range inner.problems {
		n.file.record(n.line, fmt.Sprintf("line %d of %s: %s", problem.line, PathExcerpt(name), problem.text))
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
	found := problem{line, printable.Line(truncate.Middle(text, maxProblem))}
	if !slices.Contains(f.problems, found) { // An alias repeats the problems of its anchor.
		f.problems = append(f.problems, found)
		slices.SortStableFunc(f.problems, func(a, b problem) int { return a.line - b.line })
	}
}

// Err lists the problems as "FILE:LINE: cause; remedy". It is nil if there is none.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	var lines []string
	for i, problem := range f.problems {
		if i == maxShown {
			more := fmt.Sprint(len(f.problems) - i)
			if f.used.stopped() {
				more = "at least " + more
			}
			lines = append(lines, fmt.Sprintf("%s:%d: and %s more from here on; fix those above first", f.name, problem.line, more))
			break
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", f.name, problem.line, problem.text))
	}
	return errors.New(strings.Join(lines, "\n"))
}
