package bmc

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"time"
)

const (
	timeLayout = "2006-01-02T15:04:05.000Z07:00"
	// maxLine is how much is held back while waiting for the end of a line.
	maxLine = 64 << 10
)

// noise matches colour codes, and the web server's own coarse timestamp.
var noise = regexp.MustCompile(`\x1b\[[0-9;]*m| - - \[[^]]*\]`)

// timestamper prefixes each line of the emulator's output with the time.
type timestamper struct {
	out     io.Writer
	now     func() time.Time
	partial []byte
}

func (s *timestamper) Write(data []byte) (int, error) {
	s.partial = append(s.partial, data...)
	for {
		line, rest, whole := bytes.Cut(s.partial, []byte("\n"))
		if !whole && len(line) < maxLine {
			return len(data), nil
		}
		s.partial = rest
		// A full disk must not stop the emulator, as a broken pipe would.
		_, _ = fmt.Fprintf(s.out, "%s %s\n", s.now().UTC().Format(timeLayout), noise.ReplaceAll(line, nil))
	}
}
