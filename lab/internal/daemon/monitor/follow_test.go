package monitor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(t, err)
}

// followed returns the path of a log that is yet to come, and a look at its directory's new lines.
func followed(t *testing.T) (string, *logs, func() []string) {
	var lines []string
	dir, l := t.TempDir(), &logs{}
	l.follow(filepath.Join(dir, "*.log"), func(line string) { lines = append(lines, line) })
	return filepath.Join(dir, "0.log"), l, func() []string {
		lines = nil
		l.read()
		return lines
	}
}

func TestALogIsReadAsItGrows(t *testing.T) {
	path, _, look := followed(t)
	assert.Empty(t, look())
	appendTo(t, path, "one\r\n\r\ntw")
	assert.Equal(t, []string{"one"}, look())
	assert.Empty(t, look())
	appendTo(t, path, "o\n")
	appendTo(t, path+"-next.log", "three\n")
	assert.Equal(t, []string{"two", "three"}, look())
}

func TestNoLineIsLostWhenALogIsReplaced(t *testing.T) {
	for name, replace := range map[string]func(string) error{
		"rotated": func(path string) error { return os.Rename(path, path+".1") },
		"removed": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			path, _, look := followed(t)
			appendTo(t, path, "first\nlast words")
			look()
			require.NoError(t, replace(path))
			appendTo(t, path, "new\n")
			assert.Equal(t, []string{"last words", "new"}, look())
			assert.Empty(t, look())
		})
	}
}

func TestALogThatHasGoneIsReadToItsEndAndClosed(t *testing.T) {
	path, l, look := followed(t)
	appendTo(t, path, "")
	look()
	appendTo(t, path, strings.Repeat(strings.Repeat("x", 1023)+"\n", maxRead/1024)+"end\n")
	require.NoError(t, os.Remove(path))
	assert.Equal(t, maxRead/1024, len(look()), "one look is bounded")
	assert.Equal(t, []string{"end"}, look())
	assert.Empty(t, l.sources[0].open)
}

func TestAnEndlessLineIsSplit(t *testing.T) {
	path, _, look := followed(t)
	long := strings.Repeat("x", maxLine)
	appendTo(t, path, long+long[5:]+" one-word")
	assert.Equal(t, []string{long, long[5:] + " "}, look())
	appendTo(t, path, "\n")
	assert.Equal(t, []string{"one-word"}, look())
}
