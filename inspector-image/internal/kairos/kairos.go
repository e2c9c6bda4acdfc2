// Package kairos gives a Kairos image its configuration and provider ID, as files
// in the image's COS_OEM file system.
package kairos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/ext"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/loop"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
)

// Label is that of the file system that Kairos mounts on /oem.
const Label = "COS_OEM"

const (
	configFile     = "99_beskar7.yaml"
	providerIDFile = "beskar7/provider-id"
	installIDFile  = "beskar7/install-id"
	networkFile    = "beskar7/network-data"
)

var providerIDForm = regexp.MustCompile(`^b7://[!-~]{1,512}$`)

// Owner returns the provider ID that Inject left in a file system, or "".
func Owner(oem io.ReaderAt) string {
	id, _ := ext.ReadFile(oem, providerIDFile) // An unreadable file system has no owner.
	return string(providerIDForm.Find(bytes.TrimSpace(id)))
}

// InstallID returns the ID that Inject left in a file system, or "".
func InstallID(oem io.ReaderAt) string {
	id, _ := ext.ReadFile(oem, installIDFile) // An install may have none.
	return string(bytes.TrimSpace(id))
}

// Inject writes all its files or none. It mounts through a loop device, so the
// disk needs no partition table yet, and no other disk's file system can be
// mistaken for this one.
func Inject(disk *os.File, oem partition.Extent, providerID, installID string, userData, networkConfig []byte) error {
	// A load error matters only if the mount fails: the module may be one of several checksum drivers.
	loadErr := ramdisk.LoadModules(ramdisk.LoopExt4Modules...)
	device, err := loop.Attach(disk, loop.Options{Offset: oem.Start, Size: oem.Size})
	if err != nil {
		return errors.Join(fmt.Errorf("cannot mount %s: %w", Label, err), loadErr)
	}
	defer device.Close()
	dir, err := mount(device.Name())
	if err != nil {
		return errors.Join(fmt.Errorf("cannot mount %s: %w; check the image's file system with e2fsck", Label, err), loadErr)
	}
	if err = writeFiles(dir, providerID, installID, userData, networkConfig); err != nil {
		err = fmt.Errorf("cannot write to %s: %w; check that the image's file system is sound and has room", Label, err)
	}
	if unmountErr := unix.Unmount(dir, 0); unmountErr != nil {
		return errors.Join(err, fmt.Errorf("cannot unmount %s: %w", Label, unmountErr))
	}
	return errors.Join(err, wire.CauseHost.Wrap(device.Sync()), os.Remove(dir))
}

func mount(device string) (dir string, err error) {
	// A ramdisk starts without a temporary directory.
	if err := os.MkdirAll(os.TempDir(), 0o755); err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp("", "oem"); err != nil {
		return "", err
	}
	// This driver also mounts ext2 and ext3. The image might ask for a panic on errors.
	if err := unix.Mount(device, dir, "ext4", unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOEXEC, "errors=remount-ro"); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return dir, nil
}

func writeFiles(dir, providerID, installID string, userData, networkConfig []byte) error {
	// A Root stops symbolic links in the image from escaping it.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err = writeFile(root, configFile, userData); err == nil {
		err = writeFile(root, providerIDFile, []byte(providerID))
	}
	if err == nil {
		err = writeFile(root, installIDFile, []byte(installID))
	}
	if err == nil && len(networkConfig) > 0 {
		err = writeFile(root, networkFile, networkConfig)
	} else if err == nil {
		err = removeFile(root, networkFile) // One that came with the image is not for this host.
	}
	if err != nil {
		// Ignore these errors: the files may never have been created.
		_, _, _, _ = root.Remove(configFile), root.Remove(networkFile), root.Remove(providerIDFile), root.Remove(installIDFile)
	}
	return err
}

func removeFile(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeFile creates a new file, because an existing one in the image may have other permissions.
func writeFile(root *os.Root, name string, content []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	if err := removeFile(root, name); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// A setgid directory would pass its group on.
	if err := file.Chown(os.Geteuid(), os.Getegid()); err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}
