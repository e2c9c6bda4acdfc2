package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Document parses a file that holds one document. If it cannot, the Node is absent.
func (f *File) Document(data []byte) Node {
	document := f.OptionalDocument(data)
	if !document.Present() && len(f.problems) == 0 {
		f.errorf(1, "the file is empty; check that it was saved")
	}
	return document
}

// OptionalDocument is Document for a file that may be empty, or all comments.
func (f *File) OptionalDocument(data []byte) Node {
	documents := f.Documents(data)
	if len(documents) == 0 {
		return Node{}
	}
	if len(documents) > 1 {
		documents[1].Errorf("a second YAML document starts here; remove the --- above it, or give it a file of its own")
	}
	return documents[0]
}

// Documents parses a file, and returns those of its documents that are not empty.
// The problems that it finds quote no value.
func (f *File) Documents(data []byte) []Node {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		f.errorf(1, notText)
		return nil
	}
	roots, err := parse(text)
	if err != nil {
		f.syntaxError(text, err)
		return nil
	}
	var documents []Node
	for _, root := range roots {
		plain := f.expand(root, nil)
		if f.allowance < 0 {
			return nil
		}
		if document := (Node{f, plain, "the file", plain.Line}); !document.IsNull() {
			documents = append(documents, document)
		}
	}
	return documents
}

func parse(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

const (
	notText      = "this is not UTF-8 text, or holds a control character; save the file as plain UTF-8"
	notASpace    = "this line has a no-break space, as text from a web page may; retype its spaces"
	noBreakSpace = "\u00a0"
)

var (
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	badBytes    = regexp.MustCompile(`UTF-8|Unicode character$|control characters`)
	tabIndent   = regexp.MustCompile(`^[ -]*\t`)
)

func (f *File) syntaxError(text []byte, err error) {
	// The parser names no line, or one near the start of the enclosing block. The
	// line to mend ends the shortest part of the file that fails in the same way.
	lines := bytes.SplitAfter(text, []byte("\n"))
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	i := sort.Search(len(lines)-1, func(i int) bool {
		_, partErr := parse(bytes.Join(lines[:i+1], nil))
		return partErr != nil && (partErr.Error() == err.Error() || badBytes.MatchString(cause) && badBytes.MatchString(partErr.Error()))
	})
	switch {
	case badBytes.MatchString(cause):
		f.errorf(i+1, notText)
	case tabIndent.Match(lines[i]):
		f.errorf(i+1, "this line is indented with a tab, which YAML forbids; use spaces")
	case bytes.HasPrefix(lines[i], []byte("```")):
		f.errorf(i+1, "this is a Markdown fence; remove the lines with ```")
	case bytes.Contains(lines[i], []byte(noBreakSpace)):
		f.errorf(i+1, notASpace)
	case i > 0 && bytes.Contains(lines[i-1], []byte(":"+noBreakSpace)):
		// Such a key reads as text, and the line after it is the first to fail.
		f.errorf(i, notASpace)
	case strings.Contains(cause, "unknown anchor"):
		f.errorf(i+1, "an alias names no earlier anchor; define it with &, or quote a value that starts with *")
	default:
		f.errorf(i+1, "this is not valid YAML (%s); check the indentation, brackets and quotes, and quote text that holds a colon", cause)
	}
}
