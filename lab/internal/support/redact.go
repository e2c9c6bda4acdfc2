// Package support makes the archive that a user can hand to others: it gathers
// a cluster's objects, and takes the secrets out of them and out of logs.
package support

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/output/secrets"
)

const (
	// minPrefix is how much of a value gives it away where the rest was cut off.
	minPrefix = 20
	// maxLine bounds memory. A longer line is left out, since a secret could span its pieces.
	maxLine = 256 << 10
	tooLong = "[a line of more than 256 KiB is left out]\n"
)

// Redactor replaces known secrets, and anything that looks like a secret.
type Redactor struct{ known secrets.Set }

// NewRedactor returns one that knows each line of each value.
func NewRedactor(values []string) Redactor {
	r := Redactor{secrets.Set{}}
	for _, value := range values {
		for line := range strings.Lines(value) {
			r.known.Add(secrets.Secret{Value: strings.TrimSpace(line)})
		}
	}
	return r
}

// line runs every search before it replaces anything, since a replacement could
// remove the text that another search relies on.
func (r Redactor) line(whole string, earlier hostBlocks) string {
	line := strings.TrimRight(whole, "\r\n")
	spans := append(findPatterns(line), earlier.find(line)...)
	for span := range r.known.Find(line, minPrefix) {
		spans = append(spans, span)
	}
	return secrets.Replace(whole, spans)
}

// Text redacts a string of any number of lines.
func (r Redactor) Text(text string) string {
	var clean strings.Builder
	earlier := hostBlocks{}
	for line := range strings.Lines(text) {
		clean.WriteString(r.line(line, earlier))
	}
	return clean.String()
}

// Copy redacts a stream, until it or ctx ends.
func (r Redactor) Copy(ctx context.Context, to io.Writer, from io.Reader) error {
	in, out, earlier := bufio.NewReaderSize(from, maxLine), bufio.NewWriter(to), hostBlocks{}
	for {
		line, err := in.ReadSlice('\n')
		clean := r.line(string(line), earlier)
		for errors.Is(err, bufio.ErrBufferFull) && ctx.Err() == nil {
			clean = tooLong
			_, err = in.ReadSlice('\n')
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := out.WriteString(clean); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
	}
}

// tree redacts decoded JSON in place, which keeps it valid whatever is replaced.
func (r Redactor) tree(node any) any {
	switch node := node.(type) {
	case string:
		return r.Text(node)
	case []any:
		afterFlag := false
		for i, item := range node {
			text, _ := item.(string)
			if node[i] = r.tree(item); afterFlag && !strings.HasPrefix(text, "--") {
				node[i] = secrets.Mark
			}
			afterFlag = strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && secretName.MatchString(text)
		}
	case map[string]any:
		// A container's or a Cluster's variable has its name beside its value.
		variable, _ := node["name"].(string)
		for key, value := range node {
			text, _ := value.(string)
			if (text != "" && secretName.MatchString(key)) || (key == "value" && secretName.MatchString(variable)) {
				node[key] = secrets.Mark
			} else {
				node[key] = r.tree(value)
			}
		}
	}
	return node
}
