// Check runs the checks of "make lint" that need more than one command. It
// changes nothing in the checkout, and does not ask git what belongs to it.
//
//	go run ./scripts/check generated|shell
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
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
