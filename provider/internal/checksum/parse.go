package checksum

import (
	"errors"
	"regexp"
	"strings"
)

const hexDigest = `(?P<digest>[0-9a-fA-F]{64})`

var (
	bareLine = regexp.MustCompile(`^` + hexDigest + `$`)
	// namedLines are those of sha256sum, and of BSD's sha256 and sha256sum --tag.
	namedLines = []*regexp.Regexp{
		regexp.MustCompile(`^` + hexDigest + `[ \t]+\*?(?P<name>.+)$`),
		regexp.MustCompile(`^SHA256 ?\((?P<name>.+)\) ?= ?` + hexDigest + `$`),
	}
)

// parse returns the digest that a checksum file gives for the named file. Lines
// in other forms, such as a signature around the list, are passed over.
func parse(content, name string) (string, error) {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 1 && bareLine.MatchString(lines[0]) {
		return "sha256:" + strings.ToLower(lines[0]), nil
	}

	found := ""
	for _, line := range lines {
		for _, format := range namedLines {
			parts := format.FindStringSubmatch(line)
			if parts == nil || strings.TrimPrefix(parts[format.SubexpIndex("name")], "./") != name {
				continue
			}
			digest := "sha256:" + strings.ToLower(parts[format.SubexpIndex("digest")])
			if found != "" && found != digest {
				return "", errors.New("the file has two different digests for the image")
			}
			found = digest
		}
	}
	if found == "" {
		return "", errors.New("the file has no SHA-256 digest under the image's file name")
	}
	return found, nil
}
