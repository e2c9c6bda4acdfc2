package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	if err := writeSources(copied, before); err != nil {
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
	for name, content := range after {
		if old, existed := before[name]; !existed || old != content {
			stale = append(stale, name)
		}
		delete(before, name)
	}
	for name := range before {
		stale = append(stale, name)
	}
	if len(stale) > 0 {
		slices.Sort(stale)
		return fmt.Errorf("out of date: %s; run make generate", strings.Join(stale, ", "))
	}
	return nil
}

func writeSources(root string, sources map[string]string) error {
	for name, content := range sources {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
