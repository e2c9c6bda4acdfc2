package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// sushy is a Python environment that holds the BMC emulator.
//
// Run it as "bin/python -m MODULE". That works wherever the directory is moved,
// which the scripts that pip writes beside it do not.
func (s *setup) sushy() tool {
	return tool{
		name: "sushy",
		// An upgrade of the distribution's Python breaks an environment.
		version: func() string {
			return fmt.Sprintf("%s checked-hash %x", s.host.PythonName(), sha256.Sum256([]byte(sushyRequirements)))
		},
		progress: "installing sushy-tools in a Python environment",
		create: func(ctx context.Context, dir string) error {
			requirements := dir + ".txt"
			if err := os.WriteFile(requirements, []byte(sushyRequirements), 0o644); err != nil {
				return err
			}
			python := filepath.Join(dir, "bin", "python")
			modules := "sushy_tools.emulator.main"
			// A machine that only makes a release has no libvirt.
			if len(s.host.Missing(hostdeps.PythonLibvirt())) == 0 {
				modules += ", libvirt"
			}
			for _, step := range []command{
				cmd(hostdeps.Python, "-m", "venv", "--system-site-packages", dir),
				// The emulator runs as root, who does not see the user's own packages.
				cmd(python, "-m", "pip", "install", "--ignore-installed", "--no-compile", "--requirement", requirements).withEnv("PIP_USER=0"),
				// Unlike pip's, this bytecode holds no absolute path, and stays valid when copied.
				cmd(python, "-I", "-m", "compileall", "-q", "-f", "--invalidation-mode", "checked-hash",
					"-s", dir, "-x", "/site-packages/pip/", filepath.Join(dir, "lib")),
				cmd(python, "-I", "-c", "import "+modules),
			} {
				if _, err := s.run(ctx, step); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
