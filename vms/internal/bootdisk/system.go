package bootdisk

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/debian"
)

// WriteSystem installs a whole Debian system on a disk, and returns the path of the raw
// image, which is in the workspace. It needs root. args and tools are as in Disk.
//
// The system's recipe has two more scripts. finish.sh leaves the kernel of the system in
// root/ in boot/, and the MiB that the rest needs in root-size. format.sh makes root/ a
// file system at the offset $1 of disk.raw.
func WriteSystem(ctx context.Context, system debian.System, workspace debian.Workspace, args, tools string) (string, error) {
	work := func(name string) string { return filepath.Join(workspace.Scratch, system.Directory, name) }
	if err := system.Bootstrap(ctx, workspace, work("root")); err != nil {
		return "", err
	}
	if err := system.Run(ctx, workspace, "sh", "finish.sh"); err != nil {
		return "", err
	}
	text, err := os.ReadFile(work("root-size"))
	if err != nil {
		return "", err
	}
	rootMiB, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return "", err
	}
	offset, err := Disk{Files: work("boot"), Args: args, RootSize: rootMiB << 20, Tools: tools}.Write(ctx, work("disk.raw"))
	if err != nil {
		return "", err
	}
	return work("disk.raw"), system.Run(ctx, workspace, "sh", "format.sh", strconv.FormatInt(offset, 10))
}
