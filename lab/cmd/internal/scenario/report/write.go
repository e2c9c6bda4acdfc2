package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Write makes dir, and writes junit.xml and timeline.html into it. Each file is
// replaced whole or not at all.
func (r Run) Write(dir string) (junitPath, timelinePath string, err error) {
	junitPath, timelinePath = filepath.Join(dir, "junit.xml"), filepath.Join(dir, "timeline.html")
	if err = os.MkdirAll(dir, 0o755); err == nil {
		err = errors.Join(replace(junitPath, r.junit), replace(timelinePath, r.timeline))
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot write the reports to %s: %w; --reports DIR picks another directory", dir, err)
	}
	return junitPath, timelinePath, nil
}

func replace(path string, write func(io.Writer) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := errors.Join(write(partial), partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
