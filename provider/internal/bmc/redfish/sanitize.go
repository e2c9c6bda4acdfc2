package redfish

import (
	"strings"
	"unicode"

	"github.com/beskar7-lab/beskar7/internal/truncate"
)

// maxTextSize bounds each string from a BMC that ends up in a status.
const maxTextSize = 256

// sanitize makes text from a BMC safe for a status or a message. It returns ""
// if the text repeats the credentials.
func (t *transport) sanitize(text string) string {
	if t.reveals(text) {
		return ""
	}
	return shorten(text)
}

// sanitizePath is sanitize for a path. The part that comes from the host's address
// is not checked, or whoever edits the host could use it to guess the password.
func (t *transport) sanitizePath(path string) string {
	prefix, systemID := splitPath(t.grant.Address().EscapedPath())
	if t.reveals(strings.TrimPrefix(strings.TrimPrefix(path, prefix), systemsPath+"/"+systemID)) {
		return "(path withheld)"
	}
	return shorten(path)
}

func (t *transport) reveals(text string) bool {
	return t.grant.RevealedBy(text) || t.grant.RevealedBy(printable(text))
}

func shorten(text string) string { return truncate.End(printable(text), maxTextSize, "") }

func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) && r != unicode.ReplacementChar {
			return r
		}
		return -1
	}, text))
}
