package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// installFromConda installs those of the tools that conda-forge has, if the
// machine has a client for it. They are copied out of a temporary environment.
func (s *setup) installFromConda(ctx context.Context, tools []tool, progress *tally) error {
	client := cmp.Or(s.host.Command("micromamba"), s.host.Command("mamba"), s.host.Command("conda"))
	var specs []string
	for _, t := range tools {
		if t.condaPackage != "" && !s.box.has(t) {
			specs = appendNew(specs, t.condaPackage+"=="+t.version())
		}
	}
	if client == "" || len(specs) == 0 {
		return nil
	}

	s.say("fetching %s from conda-forge with %s", strings.Join(specs, ", "), filepath.Base(client))
	temp, err := os.MkdirTemp("", "b7lab-conda-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	prefix := filepath.Join(temp, "env")
	create := cmd(append([]string{
		client, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge",
	}, specs...)...)
	if _, err := s.run(ctx, create); err != nil {
		return fmt.Errorf("%w\nfix %s, or take it off PATH to get these tools from upstream", err, client)
	}
	// Only the client can take the environment off its list of them.
	defer func() { _, _ = s.run(ctx, cmd(client, "env", "remove", "--yes", "--quiet", "--prefix", prefix)) }()

	for _, t := range tools {
		if t.condaPackage == "" || s.box.has(t) {
			continue
		}
		program := filepath.Join(prefix, "bin", strings.TrimSuffix(t.name, previousSuffix))
		err := s.installTool(t, progress, func(path string) error { return copyProgram(program, path) })
		if err != nil {
			return err
		}
	}
	return nil
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o755)
}
