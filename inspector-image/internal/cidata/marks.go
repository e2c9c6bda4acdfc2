package cidata

import (
	"io"
	"strings"
)

// The list of the image's partitions lies in the volume's reserved sectors, where
// cloud-init does not look.
const (
	marksStart, marksEnd = 1024, tableStart
	marksTitle           = "partitions:"
)

// SetMarks notes in a Volume which partitions came with the image. Any that find no
// room will count as someone else's.
func SetMarks(volume []byte, marks []string) {
	copy(volume[marksStart:marksEnd], marksTitle+strings.Join(marks, " "))
}

// Marks returns what SetMarks has noted, or nil.
func Marks(volume io.ReaderAt) []string {
	area := make([]byte, marksEnd-marksStart)
	_, _ = volume.ReadAt(area, marksStart) // What cannot be read has no title.
	if list, found := strings.CutPrefix(strings.TrimRight(string(area), "\x00"), marksTitle); found {
		return strings.Fields(list)
	}
	return nil
}
