package support

import (
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
)

// pattern finds secrets by their shape or by the text around them. Each capture group is a secret.
type pattern struct {
	*regexp.Regexp
	// hints are in lower case. Only a line with one of them is searched, which is much faster.
	hints []string
}

func newPattern(expression string, hints ...string) pattern {
	return pattern{regexp.MustCompile(expression), hints}
}

const (
	passwordName = `passw(?:or)?d`
	// A binding is not a key, but whoever has it can replay its signal.
	tokenName = `token|nonce|(?:certificate|private|secret|access|api)[-_]?key|key-data|(?:request|ref)-binding`
	// quoted is a value in JSON within JSON, in JSON, or in a shell. Its end may be cut off.
	quoted = `\\"(.*?)(?:\\"|$)|"((?:[^"\\]|\\.)*)|'([^']*)`
	bare   = `[^\s"'\\&]`
)

var (
	// secretName fits the name of a field or a variable whose value is secret.
	secretName = regexp.MustCompile(`(?i)(?:` + passwordName + `|` + tokenName + `|secret|authorization)$`)
	nameHints  = []string{"passw", "token", "nonce", "key", "-binding"}
	bootPrefix = string(wire.RouteBoot[:strings.IndexByte(string(wire.RouteBoot), '{')])
)

var patterns = []pattern{
	newPattern(`(?i)(?:`+passwordName+`|`+tokenName+`)(?:\\?["'])?(?:=|: *)(?:`+quoted+`)`, nameHints...),
	newPattern(`(?i)(?:`+passwordName+`|`+tokenName+`)=(`+bare+`+)`, nameHints...),
	newPattern(`(?i)--[a-z-]*(?:`+passwordName+`|`+tokenName+`) +(?:`+quoted+`|(\S+))`, nameHints...),
	newPattern(`(?i)`+passwordName+`: +([^\s"'\\]\S*)`, "passw"),
	// Long values only, so that "no token: connection refused" stays.
	newPattern(`(?i)(?:`+tokenName+`): +(`+bare+`{16,})`, nameHints...),
	newPattern(`(?i)(?:authorization|x-auth-token|cookie)(?:\\?["'])?[:=] *(?:\[\]string\{)?[\["'\\]*([^"'\\\]\r\n]+)`, "authorization", "x-auth-token", "cookie"),
	newPattern(`(?i)\bbearer +([\w.~+/=-]{16,})`, "bearer"),
	newPattern(regexp.QuoteMeta(bootPrefix)+`[^/\s]+/[^/\s]+/([\w%-]+)`, bootPrefix),
	newPattern(`(`+wire.MediaKeyPattern.String()+`)`, wire.MediaKeyPrefix),
	newPattern(`://([^/\s"]+)@`, "@"),
	newPattern(`(?i)(?:[?&]|\\u0026)(?:[a-z-]*signature|sig)=(`+bare+`+)`, "signature=", "sig="),
	// A kubeadm bootstrap token, and a ServiceAccount's.
	newPattern(`(?:\b|\\[nt])([a-z0-9]{6}\.[a-z0-9]{16})\b`, "."),
	newPattern(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`, "eyj"),
	// As settings files have it. Not after a bare colon, where a log or a volume names a Secret.
	newPattern(`(?i)(?:`+passwordName+`|secret) *= *(?:`+quoted+`|(`+bare+`+))`, "passw", "secret"),
	newPattern(`(?i)\wsecret\\?": *(?:`+quoted+`)`, "secret"),
	// PEM in base64, as kubectl prints a Secret's key.
	newPattern(`(LS0tLS1CRUdJTi[\w+/]*=*)`, "ls0tls1crudjti"),
	newPattern(keyBegins+`(.*?)(?:-----END |$)`, "private key"),
}

const keyBegins = `-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----`

func (p pattern) find(line string) (spans []secrets.Span) {
	for _, match := range p.FindAllStringSubmatchIndex(line, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			spans = append(spans, secrets.Span{From: group[0], To: group[1]})
		}
	}
	return spans
}

func findPatterns(line string) (spans []secrets.Span) {
	lower := strings.ToLower(line)
	for _, p := range patterns {
		if slices.ContainsFunc(p.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			spans = append(spans, p.find(line)...)
		}
	}
	return append(spans, findRandomWords(line)...)
}

// The lengths of the provider's tokens and nonces, and of the lab's BMC passwords.
const (
	tokenLength    = 43
	passwordLength = 26
)

var (
	longWord  = regexp.MustCompile(`[\w-]{26,}`)
	base32    = regexp.MustCompile(`^[A-Z2-7]+$`)
	mixedCase = regexp.MustCompile(`[a-z].*[A-Z]|[A-Z].*[a-z]`)
)

// findRandomWords finds the project's own secrets where nothing names them.
func findRandomWords(line string) (spans []secrets.Span) {
	for _, at := range longWord.FindAllStringIndex(line, -1) {
		word := line[at[0]:at[1]]
		isToken := len(word) == tokenLength && mixedCase.MatchString(word) && strings.ContainsAny(word, "0123456789-_")
		if isToken || (len(word) == passwordLength && base32.MatchString(word)) {
			spans = append(spans, secrets.Span{From: at[0], To: at[1]})
		}
	}
	return spans
}
