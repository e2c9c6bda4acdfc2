package recording

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	removed = "REMOVED"
	// A value below shortestInfix letters and digits occurs in other text by chance.
	shortestInfix = 4
	maxTextSize   = 100
)

var (
	hexRun = regexp.MustCompile(`(?i)[0-9a-f]{12}|([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{4}\.){2}[0-9a-f]{4}`)
	// addressLike matches IP addresses, URLs, mail addresses and names in a domain.
	addressLike = regexp.MustCompile(`(?i)\d+(\.\d+){3}|::|(:[0-9a-f]{1,4}){3}|://|@|[a-z0-9]\.[a-z0-9-]{2,}\.[a-z]{2,}`)
	fourNumbers = regexp.MustCompile(`^\(?v?\d+(\.\d+){3}\)?$`)
)

// anonymizer copies only the properties that it knows, and of their values only
// those that it knows to be safe. A value that is replaced has the same
// replacement wherever it occurs, in whatever case and punctuation.
type anonymizer struct {
	isSecret func(string) bool
	// private has the normalized values that identify the source, and what each is.
	private map[string]kind
	// numbers tell the replacements apart.
	numbers map[string]int
}

func anonymize(raw *Recording, source Source) *Recording {
	a := &anonymizer{isSecret: source.IsSecret, private: map[string]kind{}, numbers: map[string]int{}}
	paths := slices.Sorted(maps.Keys(raw.Resources))
	for _, path := range paths {
		a.collect("", raw.Resources[path])
	}
	for _, text := range source.Names {
		a.collect("HostName", text)
	}
	safe := &Recording{Format: Format, Incomplete: raw.Incomplete, Resources: map[string]object{}, Failures: map[string]int{}}
	for _, path := range paths {
		safe.Resources[a.path(path)] = a.object(raw.Resources[path], "", 0)
	}
	for _, path := range slices.Sorted(maps.Keys(raw.Failures)) {
		safe.Failures[a.path(path)] = raw.Failures[path]
	}
	if raw.System != "" {
		safe.System = a.path(raw.System)
	}
	return safe
}

// collect notes the identifying values anywhere in a document, also in what is dropped.
func (a *anonymizer) collect(property string, value any) {
	switch value := value.(type) {
	case object:
		for _, child := range slices.Sorted(maps.Keys(value)) {
			a.collect(child, value[child])
		}
	case []any:
		for _, item := range value {
			a.collect(property, item)
		}
	case float64:
		a.collect(property, strconv.FormatFloat(value, 'f', -1, 64))
	case string:
		if !identifying.MatchString(property) || isBlank(value) {
			return
		}
		if k := kindOf(property); a.private[normalize(value)] == dropped || k > id && k < a.private[normalize(value)] {
			a.private[normalize(value)] = cmp.Or(k, name)
		}
		if label, _, qualified := strings.Cut(value, "."); qualified && kindOf(property) == name && strings.ContainsFunc(label, unicode.IsLetter) {
			a.collect(property, label)
		}
	}
}

func normalize(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// isBlank reports whether a value says that there is none, which a recording should show.
func isBlank(text string) bool {
	value := normalize(text)
	return len(text) <= maxTextSize && (strings.Trim(value, "0") == "" || value == "ffffffffffff" ||
		slices.Contains([]string{"na", "none", "null", "unknown", "notavailable", "notspecified", "defaultstring", "tobefilledbyoem"}, value))
}

// reveals reports whether text has a credential or an identifying value in it.
func (a *anonymizer) reveals(text string) bool {
	normalized := normalize(text)
	for value := range a.private {
		if len(value) >= shortestInfix && strings.Contains(normalized, value) || value == normalized && strings.ContainsFunc(value, unicode.IsLetter) {
			return true
		}
	}
	return a.isSecret(text)
}

func (a *anonymizer) object(document object, parent string, depth int) object {
	kept := object{}
	for _, property := range slices.Sorted(maps.Keys(document)) {
		if k := kindBelow(parent, property); k != dropped && depth < maxDepth {
			kept[property] = a.value(document[property], property, k, depth+1)
		}
	}
	return kept
}

func (a *anonymizer) value(value any, property string, k kind, depth int) any {
	switch value := value.(type) {
	case object:
		return a.object(value, property, depth)
	case []any:
		kept := []any{}
		for i := 0; i < min(len(value), maxItems) && depth < maxDepth; i++ {
			kept = append(kept, a.value(value[i], property, k, depth+1))
		}
		return kept
	case float64:
		if k != plain {
			return 0.0
		}
	case string:
		return a.text(value, k)
	}
	return value
}

func (a *anonymizer) text(text string, k kind) string {
	switch {
	case isBlank(text) && k != id && !a.isSecret(text):
		return text
	case k == plain && enumWord.MatchString(text) && (standardValue.MatchString(text) || !a.reveals(text)), k == schema && standardSchema.MatchString(text):
		return text
	case k == plain, k == schema:
		return removed
	case k == product, k == version:
		return a.freeText(text, k)
	case k == followed, k == unfollowed:
		return a.path(pathOf(text))
	case k == id:
		return a.segment(text)
	}
	return a.replacement(text, k)
}

// freeText replaces the words that identify something, and all of it if one is spread over several.
func (a *anonymizer) freeText(text string, k kind) string {
	words := strings.Fields(text)
	for i, word := range words {
		if known := a.private[normalize(word)]; known != dropped && a.reveals(word) {
			words[i] = a.replacement(word, known)
		} else if a.reveals(word) || hexRun.MatchString(word) || addressLike.MatchString(word) && (k != version || !fourNumbers.MatchString(word)) {
			words[i] = removed
		}
	}
	if text = strings.Join(words, " "); len(text) > maxTextSize || a.reveals(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return removed
	}
	return text
}

func (a *anonymizer) path(path string) string {
	if path == "" {
		return removed
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = a.segment(segment)
	}
	return strings.Join(segments, "/")
}

// segment keeps an ID that says nothing of this one server.
func (a *anonymizer) segment(text string) string {
	if standardName.MatchString(text) || isGenericID(text) && !a.reveals(text) {
		return text
	}
	if k := a.private[normalize(text)]; k != dropped && k != ip {
		return a.replacement(text, k)
	}
	return "id-" + strconv.Itoa(a.number(id, text))
}

func (a *anonymizer) number(k kind, key string) int {
	key = fmt.Sprint(k, " ", key)
	if a.numbers[key] == 0 {
		a.numbers[key] = len(a.numbers) + 1
	}
	return a.numbers[key]
}

// replacement has the form of its kind. Addresses are from the ranges for documentation.
func (a *anonymizer) replacement(text string, k kind) string {
	n := a.number(k, normalize(text))
	switch k {
	case serial:
		return fmt.Sprintf("SERIAL%04d", n)
	case sku:
		return fmt.Sprintf("SKU%04d", n)
	case uuid:
		return fmt.Sprintf("00000000-0000-4000-8000-%012d", n)
	case mac:
		return likeMAC(text, fmt.Sprintf("0200000%05x", n))
	case ip:
		if strings.Contains(text, ":") {
			return fmt.Sprintf("2001:db8::%x", n)
		}
		return netip.AddrFrom4([4]byte{198, 51, 100, byte(n)}).String()
	case imageURL:
		return fmt.Sprintf("http://example.com/image-%d.iso", n)
	case etag:
		return `W/"1"`
	}
	return "name-" + strconv.Itoa(n)
}

// likeMAC writes twelve digits with the separators of a MAC, since BMCs differ in those.
func likeMAC(original, digits string) string {
	if len(normalize(original)) != len(digits) {
		return removed
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(":-.", r) {
			return r
		}
		if normalize(string(r)) == "" || digits == "" {
			return -1
		}
		r, digits = rune(digits[0]), digits[1:]
		return r
	}, original)
}
