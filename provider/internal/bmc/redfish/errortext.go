package redfish

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/stmcginnis/gofish/common"
	"golang.org/x/net/html"

	"github.com/beskar7-lab/beskar7/internal/truncate"
)

const (
	// maxErrorTextSize leaves room in an event for the rest of the message.
	maxErrorTextSize = 400
	// maxErrorDepth is how deep in a reply a message is looked for.
	maxErrorDepth = 12
)

// errorText returns what the body of an error response says, whatever its shape,
// as text that is safe for a condition. It returns "" if nothing is safe to show.
func (t *transport) errorText(method string, body []byte) string {
	var tree any
	text, isMarkup := string(body), false
	switch start := bytes.TrimLeft(body, "\uFEFF \t\r\n"); {
	case bytes.HasPrefix(start, []byte("<")):
		isMarkup = true
	case bytes.IndexAny(start, `{["`) == 0 && decode(body, &tree) && isJSONText(tree, start):
		text = cmp.Or(join(messagesIn(tree, "", 0)), join(stringsIn(tree, 0)))
	}
	text = t.redact(method, text, isMarkup)
	// A body that is too large was cut, perhaps in a password, so its end must not show.
	if len(body) > maxResponseSize && len(text) < 2*maxErrorTextSize {
		return ""
	}
	return excerpt(text)
}

// isJSONText is false for plain text that merely begins like JSON, as "[401] Denied" does.
func isJSONText(tree any, body []byte) bool {
	_, isObject := tree.(map[string]any)
	return isObject || strings.HasSuffix(strings.TrimSpace(string(body)), map[byte]string{'[': "]", '"': `"`}[body[0]])
}

// taskText is errorText for the messages of a task.
func (t *transport) taskText(messages any) string {
	return excerpt(t.redact(http.MethodPost, join(messagesIn(messages, "messages", 0)), false))
}

// redact returns text as one printable line, with no credentials.
func (t *transport) redact(method, text string, isMarkup bool) string {
	plain := func(text string) string {
		if isMarkup {
			text = stripMarkup(text)
		}
		return printable(strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) {
				return ' '
			}
			return r
		}, html.UnescapeString(text)))
	}
	// Writes need no such check: the BMC has already served the address's path,
	// so the path is not a guess at the password.
	if method == http.MethodGet && t.grant.EchoesAddress(plain(text)) {
		return ""
	}
	return withoutMediaKey(t.grant.Redact(text, plain, t.proxy.user()))
}

func excerpt(text string) string { return truncate.End(text, maxErrorTextSize, "...") }

// stripMarkup returns the text of an HTML or XML document, without scripts and styles.
func stripMarkup(document string) string {
	var text strings.Builder
	tokens, hidden := html.NewTokenizer(strings.NewReader(document)), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken && !hidden {
			text.Write(tokens.Text())
			text.WriteByte(' ')
		}
		name, _ := tokens.TagName()
		hidden = kind == html.StartTagToken && (string(name) == "script" || string(name) == "style")
	}
	return text.String()
}

// messagesIn collects the messages in the value of a JSON property, the most specific first.
// Redfish has them under error, in ExtendedInfo there, at the top or on any
// property, and in a task's Messages. Vendors spell each in several ways.
func messagesIn(value any, property string, depth int) (found []string) {
	if depth > maxErrorDepth {
		return nil
	}
	switch value := value.(type) {
	case string:
		if strings.HasSuffix(property, "extendedinfo") || slices.Contains([]string{"error", "errors", "messages"}, property) {
			return []string{value}
		}
	case []any:
		// A task lists its progress before its failure, but the failure matters more.
		var progress []string
		for _, item := range value[:min(len(value), maxMembers)] {
			if messages := messagesIn(item, property, depth+1); textOf(item, "MessageSeverity", "Severity") == string(common.OKHealth) {
				progress = append(progress, messages...)
			} else {
				found = append(found, messages...)
			}
		}
		return append(found, progress...)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = append(found, messagesIn(value[name], strings.ToLower(name), depth+1)...)
		}
		// The outer message often says no more than where the inner ones are.
		if own := messageOf(value); len(found) == 0 || !strings.Contains(own, "ExtendedInfo") {
			found = append(found, own)
		}
	}
	return slices.DeleteFunc(found, func(message string) bool { return message == "" })
}

// messageOf returns an object's message and its ID, or else the ID and its arguments.
func messageOf(object map[string]any) string {
	text, id := textOf(object, "Message", "Detail"), textOf(object, "MessageId", "Code")
	switch args := stringsIn(object["MessageArgs"], 0); {
	case text != "" && id != "":
		return text + " (" + id + ")"
	case id != "" && len(args) > 0:
		return id + " (" + strings.Join(args, ", ") + ")"
	}
	return text + id
}

// textOf returns the first of an object's named strings that is set, in whatever case.
func textOf(value any, names ...string) string {
	object, _ := value.(map[string]any)
	keys := slices.Sorted(maps.Keys(object))
	for _, name := range names {
		for _, key := range keys {
			if text, _ := object[key].(string); strings.EqualFold(key, name) && strings.TrimSpace(text) != "" {
				return text
			}
		}
	}
	return ""
}

// stringsIn returns every string in a JSON value, for one that has no message of a known shape.
func stringsIn(value any, depth int) (found []string) {
	var items []any
	switch value := value.(type) {
	case string:
		if strings.TrimSpace(value) != "" {
			return []string{value}
		}
	case []any:
		items = value
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			items = append(items, value[name])
		}
	}
	for i := 0; i < len(items) && depth < maxErrorDepth; i++ {
		found = append(found, stringsIn(items[i], depth+1)...)
	}
	return found
}

func join(messages []string) string { return strings.Join(slices.Compact(messages), "; ") }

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

func shorten(text string) string {
	return truncate.End(withoutMediaKey(printable(text)), maxTextSize, "")
}

func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) && r != unicode.ReplacementChar {
			return r
		}
		return -1
	}, text))
}
