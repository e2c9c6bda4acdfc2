// Package secrets finds known secrets in text, however a log, an object or a URL spells them.
package secrets

import (
	"encoding/base64"
	"encoding/json"
	"iter"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// Mark replaces a secret.
	Mark = "[secret]"
	// MinLength is the length of the shortest value that a Set accepts.
	MinLength = 8
)

// Secret is a value that must not be shown.
type Secret struct {
	Value string
	// Name describes it in a message.
	Name string
	// Bootstrap is set for bootstrap data, which the OS that received it may print.
	Bootstrap bool
}

// Set indexes secrets by their first MinLength bytes, so that a search takes no
// longer with many of them. Under each key the longest comes first.
type Set map[string][]Secret

// Add adds each spelling of a secret, and returns those that are new.
func (set Set) Add(s Secret) (added []Secret) {
	if len(s.Value) < MinLength {
		return nil
	}
	for _, s.Value = range spellings(s.Value) {
		key := s.Value[:MinLength]
		if !slices.ContainsFunc(set[key], func(known Secret) bool { return known.Value == s.Value }) {
			set[key], added = append(set[key], s), append(added, s)
			slices.SortStableFunc(set[key], func(a, b Secret) int { return len(b.Value) - len(a.Value) })
		}
	}
	return added
}

// spellings is not shared with the provider, so that the lab can catch one that the provider misses.
func spellings(value string) []string {
	inJSON, _ := json.Marshal(value) // A string cannot fail.
	quoted := strconv.Quote(value)
	return []string{
		value, base64.StdEncoding.EncodeToString([]byte(value)),
		string(inJSON[1 : len(inJSON)-1]), quoted[1 : len(quoted)-1], url.QueryEscape(value), (&url.URL{Path: value}).EscapedPath(),
	}
}

// Span is text[From:To].
type Span struct{ From, To int }

// Whole makes Find report only complete secrets.
const Whole = math.MaxInt

// Find yields the secrets in text, in order. One whose end is missing counts if
// at least minPrefix bytes of it are there.
func (set Set) Find(text string, minPrefix int) iter.Seq2[Span, Secret] {
	return func(yield func(Span, Secret) bool) {
		for i := 0; i+MinLength <= len(text); i++ {
			for _, s := range set[text[i:i+MinLength]] {
				same := MinLength
				for same < len(s.Value) && i+same < len(text) && s.Value[same] == text[i+same] {
					same++
				}
				if same >= min(len(s.Value), minPrefix) && !yield(Span{i, i + same}, s) {
					return
				}
			}
		}
	}
}

// Replace puts Mark in place of each span. Spans that overlap share one.
func Replace(text string, spans []Span) string {
	slices.SortFunc(spans, func(a, b Span) int { return a.From - b.From })
	var clean strings.Builder
	done := 0
	for _, s := range spans {
		if s.From == s.To {
			continue
		}
		if s.From >= done {
			clean.WriteString(text[done:s.From] + Mark)
		}
		done = max(done, s.To)
	}
	return clean.String() + text[done:]
}
