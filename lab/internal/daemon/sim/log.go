package sim

import (
	"fmt"
	"log"
	"os"
	"strings"
)

// Log is a file, and one reader who gets each line at once. The file is open only
// during a write, since a lab may have thousands.
type Log struct {
	Path string
	Take func(line string)
}

// Println adds a line.
func (l Log) Println(line string) {
	file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		defer file.Close()
		_, err = fmt.Fprintln(file, line)
	}
	if err != nil {
		log.Print(err)
	}
	l.Take(line)
}

// Write adds one whole line.
func (l Log) Write(line []byte) (int, error) {
	l.Println(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
