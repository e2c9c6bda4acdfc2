// Check runs the checks of "make lint" that need more than one command. It
// changes nothing in the checkout, and does not ask git what belongs to it.
//
//	go run ./scripts/check generated|shell
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case slices.Equal(args, []string{"generated"}):
		err = checkGenerated(".")
	case slices.Equal(args, []string{"shell"}):
		err = checkShell(".")
	default:
		err = errors.New("name one check: generated or shell")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "check:", err)
		os.Exit(1)
	}
}

// readSources returns a copy of a checkout's files, without git's directory and
// what the Make targets write.
func readSources(root string) (fstest.MapFS, error) {
	files := os.DirFS(root)
	sources := fstest.MapFS{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "_artifacts"}, name):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := fs.ReadFile(files, name)
		sources[name] = &fstest.MapFile{Data: content}
		return err
	})
	return sources, err
}

// checkGenerated runs the generators in a copy of the checkout, and fails if
// they add, change or remove a file there.
func checkGenerated(root string) error {
	before, err := readSources(root)
	if err != nil {
		return err
	}
	copied, err := os.MkdirTemp("", "b7lab-generate-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(copied) }()
	if err := os.CopyFS(copied, before); err != nil {
		return err
	}
	generate := exec.Command("go", "generate", "./...")
	generate.Dir = copied
	if out, err := generate.CombinedOutput(); err != nil {
		return fmt.Errorf("go generate: %w\n%s", err, out)
	}
	after, err := readSources(copied)
	if err != nil {
		return err
	}

	var stale []string
	for name, file := range after {
		if old, existed := before[name]; !existed || !bytes.Equal(old.Data, file.Data) {
			stale = append(stale, name)
		}
		delete(before, name)
	}
	stale = slices.AppendSeq(stale, maps.Keys(before))
	if len(stale) > 0 {
		slices.Sort(stale)
		return fmt.Errorf("out of date: %s; run make generate", strings.Join(stale, ", "))
	}
	return nil
}

var shellShebang = regexp.MustCompile(`^#!.*\b(ba|da)?sh\b`)

// checkShell runs shellcheck on every shell script of the checkout.
func checkShell(root string) error {
	sources, err := readSources(root)
	if err != nil {
		return err
	}
	shellcheck := exec.Command("shellcheck", append([]string{"--"}, shellScripts(sources)...)...)
	shellcheck.Dir, shellcheck.Stdout, shellcheck.Stderr = root, os.Stdout, os.Stderr
	if err := shellcheck.Run(); err != nil {
		return fmt.Errorf("shellcheck: %w", err)
	}
	return nil
}

func shellScripts(sources fstest.MapFS) []string {
	var scripts []string
	for name, file := range sources {
		if strings.HasSuffix(name, ".sh") || shellShebang.Match(file.Data) {
			scripts = append(scripts, name)
		}
	}
	slices.Sort(scripts)
	return scripts
}
