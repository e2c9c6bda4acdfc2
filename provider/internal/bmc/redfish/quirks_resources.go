package redfish

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"unicode"

	"github.com/beskar7-lab/beskar7/internal/truncate"
)

// maxTextSize bounds each string of a BMC's that ends up in a status.
const maxTextSize = 256

// decode reads the first JSON value of body into the fields that into has, and
// reports whether there was one. A field of an unexpected type is left empty.
//
// BMCs copy strings from hardware without escaping them, so control characters
// count as spaces.
func decode(body []byte, into any) bool {
	body = bytes.Clone(bytes.TrimPrefix(body, []byte("\uFEFF")))
	for i, b := range body {
		body[i] = max(b, ' ')
	}
	err := json.NewDecoder(bytes.NewReader(body)).Decode(into)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}

// link is a reference to a resource: an object with @odata.id, one with href
// as in drafts of Redfish, or a bare string.
type link string

func (l *link) UnmarshalJSON(data []byte) error {
	var (
		bare   string
		object struct {
			ID   string `json:"@odata.id"`
			Href string `json:"href"`
		}
	)
	// Any other form is no link, and no reason to stop decoding.
	_, _ = json.Unmarshal(data, &bare), json.Unmarshal(data, &object)
	*l = cmp.Or(link(bare), link(object.ID), link(object.Href), *l)
	return nil
}

// spelled returns the one of values that is text but for case and spaces, or else text.
func spelled[T ~string](text T, values ...T) T {
	for _, value := range values {
		if strings.EqualFold(strings.TrimSpace(string(text)), string(value)) {
			return value
		}
	}
	return text
}

// shown makes text from a BMC fit for a status or a message. It is empty if it
// repeats the credentials.
func (t *transport) shown(text string) string {
	if t.reveals(text) {
		return ""
	}
	return clip(text)
}

// shownPath is shown for a path. What the host's address gave is not examined,
// or whoever edits the host could try out passwords there.
func (t *transport) shownPath(path string) string {
	address := t.grant.Address()
	prefix, systemID := splitPath(address.EscapedPath())
	if t.reveals(strings.TrimPrefix(strings.TrimPrefix(path, prefix), systemsPath+"/"+systemID)) {
		return "(path withheld)"
	}
	return clip(path)
}

func (t *transport) reveals(text string) bool {
	return t.grant.RevealedBy(text) || t.grant.RevealedBy(printable(text))
}

// clip makes text short and printable.
func clip(text string) string {
	text = printable(text)
	return truncate.End(text, maxTextSize, "")
}

func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) && r != unicode.ReplacementChar {
			return r
		}
		return -1
	}, text))
}
