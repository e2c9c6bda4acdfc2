package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/beskar7-lab/beskar7/internal/printable"
)

// say prints one line, whose values cannot control the terminal or begin another line.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable.Line(fmt.Sprintf(format, args...)))
}

func (a *app) warn(format string, args ...any) { say(a.ErrOut, "Warning: "+format, args...) }

// table aligns rows as kubectl does.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)} }

// row prints cells as say prints values. Empty ones at its end are left out.
func (t table) row(cells ...string) {
	var safe []string
	for _, cell := range cells {
		safe = append(safe, strings.ReplaceAll(printable.Line(cell), "\t", " "))
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(safe, "\t"), "\t"))
}

// format is the value of -o for a command that prints no Kubernetes objects.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "string" }

func (f *format) Set(value string) error {
	if *f = format(value); value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	return nil
}

// print expects texts that are printable, since JSON escapes only some control characters.
func (f format) print(w io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "    ")
	if text = append(text, '\n'); err == nil && f == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some names the first few of a list.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
