package process

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

func TestTail(t *testing.T) {
	long := strings.Repeat("x", 3*tailBytes)
	for name, test := range map[string]struct {
		content string
		lines   int
		want    string
	}{
		"last lines":             {"a\nb\r\nc\n", 2, "b\nc"},
		"fewer than asked":       {"a\n", 5, "a"},
		"no final newline":       {"a\nb", 1, "b"},
		"serial console":         {"a\r\n\xffb\r\n\r\n", 2, "a\nb"},
		"empty":                  {"", 3, ""},
		"negative count":         {"a\n", -1, ""},
		"drops a line it cut":    {long[:tailBytes] + "\nend\n", 5, "end"},
		"bounds an endless line": {long + "!", 2, long[:tailBytes-1] + "!"},
	} {
		assert.Equal(t, test.want, Tail(filetest.Write(t, t.TempDir()+"/log", test.content), test.lines), name)
		for _, stream := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			assert.Equal(t, test.want, TailOf(stream(strings.NewReader(test.content)), test.lines), name)
		}
	}
	assert.Empty(t, Tail(t.TempDir()+"/absent", 3))
	assert.Equal(t, "a", TailOf(io.MultiReader(strings.NewReader("a\n"), iotest.ErrReader(io.ErrClosedPipe)), 2))
}
