package yamlfile

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Raw returns a scalar as it is written, even an empty one.
func (n Node) Raw() string {
	if !n.IsScalar() && !n.IsNull() {
		n.Errorf("%s is a list or a map; give one value, and quote text that holds a colon or a bracket", n.name)
		return ""
	}
	return n.node.Value
}

// Text returns a scalar that is not blank.
func (n Node) Text() string {
	if n.IsNull() || n.IsScalar() && strings.TrimSpace(n.node.Value) == "" {
		n.Errorf("%s has no value; give it one", n.name)
		return ""
	}
	return n.Raw()
}

// ShortText is Text with a limit on its length. It is for all but scripts and manifests.
func (n Node) ShortText() string {
	text := n.Text()
	if len(text) > maxLine {
		n.Errorf("%s is %d bytes long; use at most %d, or close a quote that is left open", n.name, len(text), maxLine)
		return ""
	}
	return text
}

// Word is ShortText without the spaces around it.
func (n Node) Word() string { return strings.TrimSpace(n.ShortText()) }

// OneOf returns the valid word that the node spells, in any case.
func (n Node) OneOf(noun string, valid []string) string {
	word := n.Word()
	if word == "" {
		return ""
	}
	if i := slices.IndexFunc(valid, func(v string) bool { return strings.EqualFold(v, word) }); i >= 0 {
		return valid[i]
	}
	n.Unknown(noun, word, valid)
	return ""
}

// Bool reads true or false, also spelled as YAML 1.1 does.
func (n Node) Bool() (value, ok bool) {
	switch word := n.Word(); strings.ToLower(word) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	case "":
	default:
		n.Errorf("%s cannot be %.60q; write true or false", n.name, word)
	}
	return false, false
}

// Int reads a decimal number from low to high. One of the units may follow it.
func (n Node) Int(low, high int, units ...string) (value int, ok bool) {
	word := n.Word()
	if word == "" {
		return 0, false
	}
	digits := word
	for _, unit := range units {
		digits = strings.TrimSpace(strings.TrimSuffix(digits, unit))
	}
	value, err := strconv.Atoi(digits)
	switch malformed := err != nil && !errors.Is(err, strconv.ErrRange); {
	case malformed && len(units) > 0:
		n.Errorf("%s cannot be %.60q; write a whole number of %s", n.name, word, units[0])
	case malformed:
		n.Errorf("%s cannot be %.60q; write a whole number, in digits alone", n.name, word)
	case value < low:
		n.Errorf("%s cannot be %.60s; use at least %d", n.name, word, low)
	case value > high:
		n.Errorf("%s cannot be %.60s; use at most %d", n.name, word, high)
	default:
		return value, true
	}
	return 0, false
}

// Duration reads a positive length of time, such as 90s or 1m 30s.
func (n Node) Duration() time.Duration {
	word := n.Word()
	if word == "" {
		return 0
	}
	duration, err := time.ParseDuration(strings.NewReplacer("h ", "h", "m ", "m", " h", "h", " m", "m", " s", "s").Replace(word))
	seconds, bareErr := strconv.ParseFloat(word, 64)
	switch {
	case bareErr == nil && seconds > 0 && strings.Trim(word, "0123456789.") == "":
		n.Errorf("%s has no unit; write %.60ss for seconds", n.name, word)
	case err != nil:
		n.Errorf("%s cannot be %.60q; write a duration such as 90s, 5m or 1h30m", n.name, word)
	case duration <= 0:
		n.Errorf("%s cannot be %.60s; write a positive duration, such as 90s", n.name, word)
	default:
		return duration
	}
	return 0
}
