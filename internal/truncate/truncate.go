// Package truncate shortens text without splitting a character.
package truncate

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// End keeps the valid UTF-8 among the first size bytes of text, and appends mark if it cut any off.
func End(text string, size int, mark string) string {
	if len(text) <= size {
		mark = ""
	}
	return strings.ToValidUTF8(text[:min(len(text), size)], "") + mark
}

// Middle cuts the middle out of text that has more than most characters.
func Middle(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	start, end := 0, len(text)
	for range most / 2 {
		_, size := utf8.DecodeRuneInString(text[start:])
		start += size
	}
	for range (most - 1) / 2 {
		_, size := utf8.DecodeLastRuneInString(text[:end])
		end -= size
	}
	return text[:start] + "…" + text[end:]
}

// Chars cuts text to at most most characters, of which the last marks the cut.
func Chars(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}
