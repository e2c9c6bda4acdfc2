package kubeadm

import (
	"context"
	"embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/internal/debian"
	"github.com/beskar7-lab/beskar7/internal/process"
)

// filesArchive is beside ImageFile, and holds the files of its root partition.
const filesArchive = "files.tar.zst"

// What the directory that WriteContainer fills has in it.
const (
	// ContainerRoot is the root directory.
	ContainerRoot = "root"
	// ContainerBoot is the shell script, in that root, that starts the system.
	ContainerBoot = "/usr/local/sbin/boot.sh"
)

//go:embed container
var containerRecipe embed.FS

var containerSystem = debian.System{Recipe: containerRecipe, Directory: "container"}

// ContainerKey returns the cache key of what WriteContainer makes of a cached image.
func ContainerKey(image string) cache.Key {
	// The image's directory is named by its own key's name and hash.
	entry := filepath.Base(filepath.Dir(image))
	return containerSystem.Key(entry[:max(0, strings.LastIndex(entry, "-"))]+"-container", entry)
}

// WriteContainer unpacks the system of an ImageFile into dir, and adapts it to run as a
// container. It needs root, but no network.
func WriteContainer(ctx context.Context, image, dir, log string) error {
	archive, err := os.Open(filepath.Join(filepath.Dir(image), filesArchive))
	if err != nil {
		return err
	}
	defer archive.Close()
	files, err := zstd.NewReader(archive)
	if err != nil {
		return err
	}
	defer files.Close()
	root, workspace := filepath.Join(dir, ContainerRoot), debian.Workspace{Scratch: filepath.Join(dir, "recipe"), Log: log}
	// The system has programs that are setuid root.
	if err := errors.Join(os.Chmod(dir, 0o700), os.Mkdir(root, 0o755), os.CopyFS(workspace.Scratch, containerRecipe)); err != nil {
		return err
	}
	unpack := exec.CommandContext(ctx, "tar", "--extract", "--numeric-owner", "--xattrs", "--xattrs-include=*", "--directory", root)
	unpack.Stdin = files
	if err := process.Run("tar", log, unpack); err != nil {
		return err
	}
	return errors.Join(containerSystem.Run(ctx, workspace, "sh", "adapt.sh", root), os.RemoveAll(workspace.Scratch))
}
