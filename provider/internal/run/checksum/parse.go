package checksum

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// These are all the errors of parse, so it can repeat nothing of a file.
var (
	errEmpty       = errors.New("the file is empty; write the output of sha256sum to it")
	errWebPage     = errors.New("the server sent a web page; use the URL of the raw file, which must need no login")
	errFormat      = errors.New(`the file is not a list of checksums; each line must read "<digest>  <file name>", as sha256sum writes it`)
	errNotListed   = errors.New("the file has no SHA-256 or SHA-512 digest under the image's file name, which is the last part of the image's URL")
	errInDirectory = errors.New("the file lists the image with a directory before its name; run sha256sum in the image's directory")
	errAlgorithm   = errors.New("the image's digest in the file is not SHA-256 or SHA-512, which have 64 and 128 hex digits; make it with sha256sum")
	errUnnamed     = errors.New("the file has a digest with no file name among other lines; leave only that digest, or put the image's name after it")
	errConflicting = errors.New("the file has two different digests for the image; remove the stale one")
)

const hexDigest = `(?P<digest>[0-9a-fA-F]{32,128})`

// algorithms are those of an image's digest, with the names that a line may give them. The
// first is preferred, since it takes less of the kernel's command line.
var algorithms = []struct {
	name   string
	digits int
	tags   []string
}{
	{"sha256", 64, []string{"", "SHA256", "SHA-256", "SHA2-256"}},
	{"sha512", 128, []string{"", "SHA512", "SHA-512", "SHA2-512"}},
}

// formats are a bare digest, the lines of sha256sum, and those of BSD's sha256,
// sha256sum --tag and OpenSSL. sha256sum starts a line with a backslash if it
// has escaped one in the name.
var formats = []*regexp.Regexp{
	regexp.MustCompile(`^` + hexDigest + `$`),
	regexp.MustCompile(`^\\?` + hexDigest + `[\t\p{Zs}]+\*?(?P<name>.+)$`),
	regexp.MustCompile(`^\\?(?P<algorithm>[\w/-]+) ?\((?P<name>.+)\) ?= ?` + hexDigest + `$`),
}

// entry is one line of a list. A bare digest has no name.
type entry struct {
	digest, name string
	// algorithm is empty unless it is one of algorithms.
	algorithm string
}

func parseEntry(line string) (entry, bool) {
	for _, format := range formats {
		parts := format.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		part := func(name string) string {
			if i := format.SubexpIndex(name); i > 0 {
				return parts[i]
			}
			return ""
		}
		e := entry{digest: strings.ToLower(part("digest")), name: part("name")}
		for _, algorithm := range algorithms {
			if len(e.digest) == algorithm.digits && slices.Contains(algorithm.tags, strings.ToUpper(part("algorithm"))) {
				e.algorithm = algorithm.name
			}
		}
		for _, here := range []string{"./", `.\\`, `.\`} {
			if name, ok := strings.CutPrefix(e.name, here); ok && name != "" {
				e.name = name
				break
			}
		}
		return e, true
	}
	return entry{}, false
}

// fileNames returns the names under which a list may know an image: a download
// is saved with or without its percent-encoding, depending on the tool.
func fileNames(image *url.URL) []string {
	return []string{path.Base(image.Path), path.Base(image.EscapedPath())}
}

// parse returns the digest that a checksum file gives for a file with one of
// the names. Lines in other forms are passed over.
func parse(content []byte, names []string) (string, error) {
	lines := meaningfulLines(decode(content))
	if len(lines) == 0 {
		return "", errEmpty
	}
	// cause is the nearest miss so far.
	found, cause := map[string]string{}, errFormat
	if strings.HasPrefix(lines[0], "<") {
		cause = errWebPage
	}
	for _, line := range lines {
		e, ok := parseEntry(line)
		forImage := slices.Contains(names, e.name) || (e.name == "" && len(lines) == 1)
		switch {
		case !ok:
		case forImage && e.algorithm != "":
			if earlier, listed := found[e.algorithm]; listed && earlier != e.digest {
				return "", errConflicting
			}
			found[e.algorithm] = e.digest
		case forImage:
			cause = errAlgorithm
		case e.name == "":
			cause = errUnnamed
		case slices.Contains(names, e.name[strings.LastIndexAny(e.name, `/\`)+1:]):
			cause = errInDirectory
		case errors.Is(cause, errFormat):
			cause = errNotListed
		}
	}
	for _, algorithm := range algorithms {
		if digest, listed := found[algorithm.name]; listed {
			return algorithm.name + ":" + digest, nil
		}
	}
	return "", cause
}

// decode reads UTF-8, or the UTF-16 that Windows PowerShell's ">" writes.
func decode(content []byte) string {
	text, _, _ := transform.Bytes(xunicode.BOMOverride(transform.Nop), content) // Invalid UTF-16 becomes U+FFFD, not an error.
	return string(text)
}

// meaningfulLines leaves out blank lines, comments, and what clear-signing puts
// around a list. The signature is not checked.
func meaningfulLines(text string) (lines []string) {
	// A NUL is padding, or ends a line of sha256sum --zero. Ctrl-Z ends a DOS file.
	isBreak := func(r rune) bool { return r == '\n' || r == '\r' || r == 0 || r == 0x1a }
	// Files that were joined have a byte order mark in the middle.
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
	inSignature := false
	for line := range strings.FieldsFuncSeq(text, isBreak) {
		switch line = strings.TrimFunc(line, isBlank); {
		case line == "-----BEGIN PGP SIGNATURE-----":
			inSignature = true
		case line == "-----END PGP SIGNATURE-----":
			inSignature = false
		case inSignature, line == "", line[0] == '#', line == "-----BEGIN PGP SIGNED MESSAGE-----", strings.HasPrefix(line, "Hash: "):
		default:
			lines = append(lines, line)
		}
	}
	return lines
}
