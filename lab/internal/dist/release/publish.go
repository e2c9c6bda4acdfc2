package release

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
)

// publish gives directory exactly these files, and points the clusterctl configuration in root at it.
func publish(ctx context.Context, root, directory string, all files) error {
	if err := os.MkdirAll(filepath.Dir(directory), 0o755); err != nil {
		return err
	}
	return stage(root, func(scratch string) error {
		staged, config := filepath.Join(scratch, "new"), filepath.Join(scratch, ConfigFile)
		if err := os.Mkdir(staged, 0o755); err != nil {
			return err
		}
		for name, content := range all {
			if err := writeDurably(filepath.Join(staged, name), content); err != nil {
				return err
			}
		}
		if err := errors.Join(writeDurably(config, clusterctlConfig(directory)), ctx.Err()); err != nil {
			return err
		}
		if err := staging.Replace(staged, directory); err != nil {
			return err
		}
		return os.Rename(config, filepath.Join(root, ConfigFile))
	})
}

func stage(root string, do func(scratch string) error) error {
	return staging.In(filepath.Join(root, ".partial"), "release", do)
}

func writeDurably(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}
