package access

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	withheld = "[withheld]"
	// pieceSize is how much of a secret gives it away, where the rest was cut off.
	pieceSize = 10
	// A secret below shortestInfix occurs inside other words by chance, so it counts only on its own.
	shortestInfix = 4
	// shortestGuess leaves out the parts of a path that any text may hold, such as the system 1.
	shortestGuess = 3
)

// Redact returns plain(text) on one line, without the words that repeat the
// user, the password, a token or the Authorization header, or those of another login.
// plain is applied to the secrets too, since it may mangle them.
//
// Only letters and digits are compared, so case, quotes, spaces and punctuation
// hide nothing. Text must be redacted before it is cut short.
func (g *Grant) Redact(text string, plain func(string) string, other *url.Userinfo) string {
	secrets := append(spellings(g.login()), g.secretTokens()...)
	if other != nil {
		password, _ := other.Password()
		secrets = append(secrets, spellings(other.Username(), password)...)
	}
	for _, secret := range secrets {
		// One that is all punctuation cannot be looked for.
		if strings.TrimSpace(secret) != "" && letters(secret) == "" {
			return ""
		}
		secrets = append(secrets, plain(secret))
	}
	words := strings.Fields(plain(text))
	var kept []string
	for i, secret := range wordsOf(secrets, words) {
		if !secret {
			kept = append(kept, words[i])
		} else if len(kept) == 0 || kept[len(kept)-1] != withheld {
			kept = append(kept, withheld)
		}
	}
	if text = strings.Join(kept, " "); g.RevealedBy(text) {
		return ""
	}
	return text
}

// EchoesAddress reports whether text repeats a part of the address's path.
// Whoever edits a host could put a guess of the password there, and see whether
// it comes back redacted.
func (g *Grant) EchoesAddress(text string) bool {
	parts := slices.DeleteFunc(strings.Split(strings.ToLower(g.address.Path), "/"), func(part string) bool {
		return part == "redfish" || part == "v1" || part == "systems"
	})
	parts = slices.DeleteFunc(append(parts, strings.Join(parts, "")), func(part string) bool { return len(letters(part)) < shortestGuess })
	return slices.Contains(wordsOf(parts, strings.Fields(text)), true)
}

// spellings returns the forms in which a server may repeat a login.
func spellings(username, password string) []string {
	encode := func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }
	var all []string
	for _, secret := range []string{username, password, encode(password), encode(username + ":" + password)} {
		asJSON, _ := json.Marshal(secret) // Any string can be marshalled.
		all = append(all, secret, url.QueryEscape(secret))
		for _, quoted := range []string{strconv.Quote(secret), strconv.QuoteToASCII(secret), string(asJSON)} {
			all = append(all, quoted[1:len(quoted)-1])
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// wordsOf says of each word whether it is part of a secret, as it stands or unescaped.
func wordsOf(secrets, words []string) []bool {
	// pieces are found by their size.
	pieces := map[int]map[string]bool{}
	for _, secret := range secrets {
		secret = letters(secret)
		size := min(len(secret), pieceSize)
		for i := 0; size > 0 && i+size <= len(secret); i++ {
			if pieces[size] == nil {
				pieces[size] = map[string]bool{}
			}
			pieces[size][secret[i:i+size]] = true
		}
	}
	found := make([]bool, len(words))
	for _, read := range []func(string) string{strings.TrimSpace, unescape} {
		text := joinLetters(words, read)
		for size, wanted := range pieces {
			for from, to := 0, size; to <= len(text.letters); from, to = from+1, to+1 {
				if wanted[string(text.letters[from:to])] && (size >= shortestInfix || text.breaks[from] && text.breaks[to]) {
					for _, word := range text.words[from:to] {
						found[word] = true
					}
				}
			}
		}
	}
	return found
}

// joined has the letters and digits of a text.
type joined struct {
	letters []byte
	// words has the index of the word that each byte came from.
	words []int
	// breaks says whether something was left out before each byte, and after the last.
	breaks []bool
}

func joinLetters(words []string, read func(string) string) joined {
	j := joined{breaks: []bool{true}}
	for i, word := range words {
		for _, r := range read(word) + " " {
			if r = letter(r); r < 0 {
				j.breaks[len(j.letters)] = true
				continue
			}
			for j.letters = utf8.AppendRune(j.letters, r); len(j.words) < len(j.letters); {
				j.words, j.breaks = append(j.words, i), append(j.breaks, false)
			}
		}
	}
	return j
}

// letters returns the letters and digits of text, in lower case.
func letters(text string) string { return strings.Map(letter, text) }

func letter(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

var escape = regexp.MustCompile(`(?i)(%|\\x)[0-9a-f]{2}|\\u[0-9a-f]{4}|\\[nrt]`)

// unescape undoes the escapes of URLs, of quoted strings and then of HTML, and leaves malformed ones.
func unescape(word string) string {
	if !strings.ContainsAny(word, `%\`) {
		return word
	}
	return html.UnescapeString(escape.ReplaceAllStringFunc(word, func(code string) string {
		text, _ := strconv.Unquote(`"` + strings.Replace(strings.ToLower(code), "%", `\x`, 1) + `"`)
		return text
	}))
}
