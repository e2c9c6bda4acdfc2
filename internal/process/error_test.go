package process

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
)

func TestTailOf(t *testing.T) {
	long := strings.Repeat("x", 3*tailBytes)
	for name, test := range map[string]struct {
		stream io.Reader
		want   string
	}{
		"nothing":                {strings.NewReader(""), ""},
		"the last lines":         {iotest.OneByteReader(strings.NewReader("a\nb\r\nc\n")), "b\nc"},
		"data with the end":      {iotest.DataErrReader(strings.NewReader("a\nb")), "a\nb"},
		"a stream that fails":    {io.MultiReader(strings.NewReader("a\n"), iotest.ErrReader(io.ErrClosedPipe)), "a"},
		"a line that lost a bit": {strings.NewReader(long + "\nb\n"), "b"},
		"an endless line":        {strings.NewReader(long + "!"), long[:tailBytes-1] + "!"},
	} {
		assert.Equal(t, test.want, TailOf(test.stream, 2), name)
	}
}
