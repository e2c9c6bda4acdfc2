package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"
)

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
