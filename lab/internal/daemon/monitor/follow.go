package monitor

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

const (
	// maxLine is where a line without an end is split.
	maxLine = 16 << 10
	// maxRead bounds what one read takes from one file.
	maxRead = 4 << 20
)

// logs follows files line by line, as they come, grow, are rotated or emptied, and go.
type logs struct {
	mu      sync.Mutex
	sources []*source
}

type source struct {
	pattern string
	take    func(line string)
	open    map[string]*logFile
}

type logFile struct {
	*os.File
	partial []byte
}

// follow gives take each line of the files that match pattern.
func (l *logs) follow(pattern string, take func(line string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sources = append(l.sources, &source{pattern: pattern, take: take, open: map[string]*logFile{}})
}

func (l *logs) read() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.sources {
		for path, file := range s.open {
			// Check before reading, so that a replaced file has no lines after the last read.
			replaced := !cache.IsAt(file.File, path)
			if file.read(s.take) && replaced {
				file.emit(len(file.partial), s.take)
				_ = file.Close()
				delete(s.open, path)
			}
		}
		paths, _ := filepath.Glob(s.pattern) // The lab makes every pattern.
		for _, path := range paths {
			if s.open[path] != nil {
				continue
			}
			if file, err := os.Open(path); err == nil {
				s.open[path] = &logFile{File: file}
				s.open[path].read(s.take)
			}
		}
	}
}

// read reports whether it has come to the end of the file.
func (f *logFile) read(take func(string)) bool {
	offset, _ := f.Seek(0, io.SeekCurrent) // A regular file can always seek.
	if info, err := f.Stat(); err == nil && info.Size() < offset {
		f.emit(len(f.partial), take)
		_, _ = f.Seek(0, io.SeekStart)
	}
	data, _ := io.ReadAll(io.LimitReader(f, maxRead)) // What cannot be read now is tried again.
	f.partial = append(f.partial, data...)
	for end := lineEnd(f.partial); end > 0; end = lineEnd(f.partial) {
		f.emit(end, take)
	}
	return len(data) < maxRead
}

// lineEnd returns the length of the first line, or 0 if more of it is to come.
func lineEnd(data []byte) int {
	if end := bytes.IndexByte(data[:min(len(data), maxLine)], '\n') + 1; end > 0 || len(data) < maxLine {
		return end
	}
	// Split between words if possible, since half a secret would not be found.
	return cmp.Or(bytes.LastIndexAny(data[:maxLine], ` "`)+1, maxLine)
}

func (f *logFile) emit(size int, take func(string)) {
	if line := strings.Trim(string(f.partial[:size]), "\r\n"); line != "" {
		take(line)
	}
	f.partial = f.partial[size:]
}
