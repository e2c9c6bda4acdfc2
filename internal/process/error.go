package process

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	errorLines = 15
	tailBytes  = 16 << 10
)

// Error is the failure of a part that keeps a log.
type Error struct {
	// Part names what failed.
	Part string
	// Log is the path of its log, or empty if it has none.
	Log string
	Err error
}

// Error gives the cause, the log's path and the log's last lines.
func (e *Error) Error() string {
	cause := fmt.Sprintf("%s: %v", e.Part, e.Err)
	if e.Log == "" {
		return cause
	}
	tail := Tail(e.Log, errorLines)
	if tail == "" {
		return fmt.Sprintf("%s\nIts log, %s, is empty.", cause, e.Log)
	}
	return fmt.Sprintf("%s\nThe end of %s:\n    %s", cause, e.Log, strings.ReplaceAll(tail, "\n", "\n    "))
}

func (e *Error) Unwrap() error { return e.Err }

// Tail returns the last lines of a file, without a final newline. It reads at
// most the last 16 KiB, and returns "" for a file that it cannot read.
func Tail(path string, lines int) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// One byte more than is kept tells TailOf that the first line is incomplete.
	_, _ = file.Seek(-tailBytes-1, io.SeekEnd) // A shorter file is read from its start.
	return TailOf(io.LimitReader(file, tailBytes+1), lines)
}

// TailOf is Tail for a stream, which it reads until it ends or fails.
func TailOf(stream io.Reader, lines int) string {
	var data []byte
	cut := false
	for buffer := make([]byte, tailBytes); ; {
		n, err := stream.Read(buffer)
		if data = append(data, buffer[:n]...); len(data) > tailBytes {
			data, cut = data[len(data)-tailBytes:], true
		}
		if err != nil {
			break
		}
	}
	text := strings.ToValidUTF8(strings.ReplaceAll(string(data), "\r", ""), "")
	all := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if cut && len(all) > 1 {
		all = all[1:] // The read began in the middle of this line.
	}
	return strings.Join(all[len(all)-min(max(lines, 0), len(all)):], "\n")
}
