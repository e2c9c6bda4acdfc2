package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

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
