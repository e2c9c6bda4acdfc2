// Package yamlfile reads the YAML files that users write. It is strict, and it
// gathers every problem of a file, each with its line and a remedy.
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
)

const (
	maxBytes = 1 << 20
	// maxShown is how many problems an error lists.
	maxShown = 20
)

// Read returns the content of a file or a pipe, of at most 1 MiB.
func Read(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, unreadable(path, err)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name a YAML file", path)
	case info.Mode()&(fs.ModeDevice|fs.ModeSocket) != 0 && path != "/dev/stdin":
		return nil, fmt.Errorf("%s is neither a file nor a pipe; name a YAML file", path)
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
		return nil, fmt.Errorf("%s is larger than 1 MiB; name a smaller file", path)
	}
	return data, nil
}

func unreadable(path string, err error) error {
	remedy := "check the path"
	if errors.Is(err, fs.ErrPermission) {
		remedy = "check its permissions"
	}
	return fmt.Errorf("cannot read %s: %w; %s", path, cmp.Or(errors.Unwrap(err), err), remedy)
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
	// problems is a set, since an alias repeats those of its anchor. It gives their order.
	problems map[Problem]int
	// allowance is how much the file's aliases may still add to it.
	allowance int
}

// New returns a File whose problems carry that name.
func New(name string) *File {
	return &File{name: name, problems: map[Problem]int{}, allowance: 4 * maxBytes}
}

func (f *File) errorf(line int, format string, args ...any) {
	problem := Problem{line, fmt.Sprintf(format, args...)}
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
			lines = append(lines, fmt.Sprintf("%s:%d: and %d more from here on; mend those above first", f.name, problem.Line, len(f.problems)-i))
			break
		}
		lines = append(lines, fmt.Sprintf("%s:%d: %s", f.name, problem.Line, problem.Text))
	}
	return errors.New(strings.Join(lines, "\n"))
}
