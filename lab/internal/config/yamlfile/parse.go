package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"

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
// Its problems quote no value, since a manifest may hold secrets.
func (f *File) Documents(data []byte) []Node {
	if len(data) > maxBytes {
		f.abort(1, "this is larger than 1 MiB; split it")
	}
	if f.countText(1, len(data)); f.used.stopped() {
		return nil
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Invalid UTF-16 becomes U+FFFD, not an error.
	// The parser would copy a directive's prefix into every tag that uses it, without limit.
	if bytes.Contains(text, []byte("%TAG")) {
		if match := tagDirective.FindIndex(text); match != nil {
			f.errorf(1+bytes.Count(text[:match[1]], []byte("\n")), "%%TAG directives are not supported; remove this line")
			return nil
		}
	}
	roots, read, err := parse(text)
	if err != nil {
		f.syntaxError(text[:read], err)
		return nil
	}
	var documents []Node
	for _, root := range roots {
		expanded := f.expand(root, nil, 0)
		if f.used.stopped() {
			return nil
		}
		if document := (Node{f, expanded, "the file", expanded.Line}); !document.IsNull() {
			documents = append(documents, document)
		}
	}
	return documents
}

var tagDirective = regexp.MustCompile(`(?:^|[\n\r\x{85}\x{2028}\x{2029}\x{feff}])%TAG[ \t]`)

// parse returns the root of each document, and how many bytes the parser has read.
func parse(text []byte) (roots []*yaml.Node, read int, err error) {
	reader := &lineReader{text: text}
	decoder := yaml.NewDecoder(reader)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, reader.read, nil
		} else if err != nil {
			return nil, reader.read, err
		}
		roots = append(roots, document.Content...)
	}
}
