package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
)

// Write makes dir, and writes junit.xml and timeline.html into it. Each file is
// replaced whole or not at all.
func (r Run) Write(dir string) (junitPath, timelinePath string, err error) {
	junitPath, timelinePath = filepath.Join(dir, "junit.xml"), filepath.Join(dir, "timeline.html")
	if err = os.MkdirAll(dir, 0o755); err == nil {
		err = errors.Join(atomicfile.Write(junitPath, 0o644, r.junit), atomicfile.Write(timelinePath, 0o644, r.timeline))
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot write the reports to %s: %w; --reports DIR picks another directory", dir, err)
	}
	return junitPath, timelinePath, nil
}
