// Package suggest finds the word that a user meant.
package suggest

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// maxWord is how much of a word is compared.
const maxWord = 64

// Hint is the remedy for a word that is not among the valid ones.
func Hint(word string, valid []string) string {
	if nearest, near := Nearest(word, valid); near {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + List(valid)
}

// List joins words with commas, and shortens a long numbered run to "host-0 to host-9".
func List(words []string) string {
	const longestRun = 5
	var parts []string
	for len(words) > 0 {
		run := 1
		for run < len(words) && follows(words[run-1], words[run]) {
			run++
		}
		if run > longestRun {
			parts = append(parts, words[0]+" to "+words[run-1])
		} else {
			parts = append(parts, words[:run]...)
		}
		words = words[run:]
	}
	return strings.Join(parts, ", ")
}

// follows reports whether next is word with its final number raised by one.
func follows(word, next string) bool {
	prefix := strings.TrimRight(word, "0123456789")
	number, err := strconv.Atoi(word[len(prefix):])
	return err == nil && next == prefix+strconv.Itoa(number+1)
}

// Nearest returns the valid word that is most like word, or the first in a tie.
// It is near if a third of the letters or fewer differ, or if one word contains the other.
func Nearest(word string, valid []string) (nearest string, near bool) {
	typed := fold(word)
	maxEdits := max(1, len(typed)/3)
	var fewest int
	for i, candidate := range valid {
		meant := fold(candidate)
		edits := edlib.OSADamerauLevenshteinDistance(string(typed), string(meant)) // A swap of neighbours is one edit.
		alike := len(typed) > 0 && edits <= maxEdits || contains(typed, meant) || contains(meant, typed)
		if i == 0 || alike && !near || alike == near && edits < fewest {
			nearest, fewest, near = candidate, edits, alike
		}
	}
	return nearest, near
}

func fold(word string) []rune {
	letters := []rune(strings.ToLower(word[:min(len(word), maxWord*utf8.UTFMax)]))
	return letters[:min(len(letters), maxWord)]
}

// contains ignores a part that is short enough to be there by chance.
func contains(whole, part []rune) bool {
	return len(part) >= 4 && strings.Contains(string(whole), string(part))
}
