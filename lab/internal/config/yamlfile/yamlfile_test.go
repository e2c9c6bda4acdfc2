package yamlfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	large, pipe := filepath.Join(dir, "large"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(large, make([]byte, maxBytes+1), 0o600))
	for path, want := range map[string]string{dir: "is a directory", large: "larger than 1 MiB", os.DevNull: "neither a file nor a pipe"} {
		_, err := Read(path)
		assert.ErrorContains(t, err, want)
	}
	_, err := Read(pipe)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.EqualError(t, err, "cannot read "+pipe+": no such file or directory; check the path")

	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	written := make(chan error)
	go func() { written <- os.WriteFile(pipe, []byte("a: 1"), 0o600) }()
	data, err := Read(pipe)
	require.NoError(t, err)
	require.NoError(t, <-written)
	assert.Equal(t, "a: 1", string(data))
}

func TestADocumentThatCannotBeReadNamesItsLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for text, want := range map[string]string{
		"":                                      "f:1: the file is empty",
		"# nothing\n---\n":                      "f:1: the file is empty",
		"a:\n\t- 1\n":                           "f:2: this line is indented with a tab",
		"a:\n  b: 1\n  c: 2\n\td: 3\ne: 4\n":    "f:4: this line is indented with a tab",
		"a:\n  - {b: 1}\n  - {b: 2\n  - {b: 3}": "f:3: this is not valid YAML",
		"z: 0\na:\n  - 1\n  - 2\n - 3\nb: 1\n":  "f:5: this is not valid YAML",
		"a: 1\nb: so: it is\nc: 1\n":            "f:2: this is not valid YAML",
		"a: 1\nb: \"open\nc: 1\nd: 1\n":         "f:2: this is not valid YAML",
		"a: 1\nb: caf\xe9 noir\nc: 1\n":         "f:2: this is not UTF-8 text",
		"a: 1\nb: caf\xe9\nc: 1\n":              "f:2: this is not UTF-8 text",
		"a: 1\nb: *c\nd: 1\n":                   "f:2: an alias names no earlier anchor",
		"a: 1\nb: 2\na: 3\n":                    `f:3: the key "a" is already on line 1`,
		"a: 1\n---\nb: 2\n":                     "f:3: a second YAML document",
		"a: 1\nb: &b [*b]\n":                    "f:2: this alias is inside its own anchor",
		"a: &a {<<: *a}\n":                      "f:1: this alias is inside its own anchor",
		"a: {<<: 1}\n":                          "f:1: << can merge only maps",
		"```yaml\na: 1\n```\n":                  "f:1: this is a Markdown fence",
		"a: 1\nb:\u00a02\nc: 3\n":               "f:2: this line has a no-break space",
		"a:\u00a01\nb: 2\n":                     "f:1: this line has a no-break space",
		"a:\n\u00a0\u00a0b: 1\n":                "f:2: this line has a no-break space",
		"a: {{b}}\n":                            "f:1: a key is a list or a map",
		bomb:                                    "f:5: the aliases make the file too large",
	} {
		file := New("f")
		file.Document([]byte(text))
		assert.ErrorContains(t, file.Err(), want, text)
		assert.Len(t, file.problems, 1, text)
	}
}

func TestAliasesAndMergesAreWrittenOut(t *testing.T) {
	file := New("f")
	document := file.Document([]byte("a: &a {x: 1, y: 2} # one\nb: &b\n  y: 3\n  z: |\n    two\n    lines\nc: {x: , <<: [*a, *b]}\n"))
	flow, err := document.Map("a", "b", "c").Get("c").Flow()
	require.NoError(t, err)
	require.NoError(t, file.Err())
	assert.Equal(t, `{y: 2, z: "two\nlines\n", x: null}`, flow)
}

// Other YAML libraries get these wrong without an error. See the package comment.
func TestNothingIsDroppedOrMoved(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\n# empty\n---\nb: 2\n": "1: {a: 1}; 5: {b: 2}; ",
		"a:\n-\nb: 1\n":                   "1: {a: [null], b: 1}; ",
		"# one\r\n# two\r\na: 1\r\n":      "3: {a: 1}; ",
	} {
		file, got := New("f"), ""
		for _, document := range file.Documents([]byte(text)) {
			flow, err := document.Flow()
			require.NoError(t, err)
			got += fmt.Sprintf("%d: %s; ", document.Line(), flow)
		}
		require.NoError(t, file.Err())
		assert.Equal(t, want, got)
	}
}

func TestASyntaxErrorInALargeFileIsFoundWithFewParses(t *testing.T) {
	half := strings.Repeat("- {a: 1}\n", 2000)
	for _, mistake := range []string{"- a: b: c\n", "- \"open\n", "- {a: 1\n", "\t- 1\n", "- *a\n", "- caf\xe9\n", "a: 1\n"} {
		file, text := New("f"), half+mistake+half
		file.Document([]byte(text))
		assert.ErrorContains(t, file.Err(), "f:2001: ", mistake)
		assert.Less(t, file.used.reparsed, 2*len(text), mistake)
	}
}

func TestTheCheckEndsAfterMuchThatCannotBeParsed(t *testing.T) {
	file := New("f")
	node := file.Document([]byte("a"))
	broken := []byte("a: " + strings.Repeat("x", maxBytes-100) + "\n- b\n")
	for i := range 6 {
		node.Include(fmt.Sprint(i), broken, func([]Node) {})
	}
	assert.True(t, node.Stopped())
	assert.Len(t, file.problems, 4)
}

func TestTheCheckEndsAfterManyProblems(t *testing.T) {
	file := New("f")
	for _, item := range file.Document([]byte(strings.Repeat("- x\n", 2*maxReports))).List("an item") {
		item.Bool()
	}
	assert.Len(t, file.problems, maxReports)
	assert.ErrorContains(t, file.Err(), "f:21: and at least 980 more from here on")
}

func TestAProblemIsOnePrintableLine(t *testing.T) {
	file := New("f")
	node := file.Document([]byte(`"a\nb\a"`))
	node.Errorf("%s is wrong; fix it", node.Word())
	assert.EqualError(t, file.Err(), `f:1: a b\a is wrong; fix it`)
}

func TestProblemsAreSortedAndBounded(t *testing.T) {
	file := New("f")
	items := file.Document([]byte(strings.Repeat("- x\n", 30))).List("an item")
	for i := range items {
		items[len(items)-1-i].Bool()
	}
	lines := strings.Split(file.Err().Error(), "\n")
	require.Len(t, lines, maxShown+1)
	assert.Equal(t, `f:1: an item cannot be "x"; write true or false`, lines[0])
	assert.Equal(t, "f:21: and 10 more from here on; fix those above first", lines[maxShown])
}
