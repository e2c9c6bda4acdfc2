// Package bootmedium is the format of the ISO from which a BMC boots the inspector.
//
// A base image is the same for all runs. It has a placeholder file, which its boot loader
// loads as a second ramdisk. A run's medium is the base with the run's settings in place of
// that file's content, so the token is on no kernel line and the inspector needs no CD driver.
package bootmedium

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

const (
	// BaseFile is the name under which a base image is published beside the kernel.
	BaseFile = "inspector.iso"
	// SettingsFile is the name of the placeholder, in the root directory of a base image.
	SettingsFile = "settings.img"
	// SettingsSize is the size of the placeholder, and so the limit of a run's settings.
	SettingsSize = 256 << 10
	// GRUBArgsFile is a placeholder that sets the variable args to Settings.KernelArgs, and
	// ISOLINUXArgsFile one that holds an APPEND line.
	GRUBArgsFile, ISOLINUXArgsFile = "grub.arg", "isolinux.arg"
)

const (
	argsSize = 2048
	// maxArgsLine leaves room on the kernel's line for what a boot loader adds.
	maxArgsLine = 1900
)

// The files of the settings archive, which the kernel unpacks into the inspector's root.
const (
	settingsDir    = "medium"
	parametersFile = settingsDir + "/parameters"
	networkFile    = settingsDir + "/network-config"
)

var (
	// ErrTooLarge is returned for settings that do not fit the placeholder.
	ErrTooLarge = errors.New("the settings do not fit on the boot medium")
	// ErrNoSettings is returned for a base image that is used as a run's medium.
	ErrNoSettings = errors.New("the medium is the base image, which holds no settings; set bootMethod: VirtualMedia on the host, and the manager inserts a copy that has them")
)

// Settings are what a medium tells the inspector.
type Settings struct {
	// Params holds the token, and so must not be logged.
	Params wire.Params
	// NetworkConfig is cloud-init's network-config, version 2. It may be empty.
	NetworkConfig []byte
	// KernelArgs are an operator's additions to the kernel's line. Read leaves them out.
	KernelArgs []string
}

// render returns what replaces the start of each placeholder.
func render(parameters string, settings Settings) (map[string][]byte, error) {
	args := strings.Join(settings.KernelArgs, " ")
	if strings.ContainsFunc(args, unicode.IsControl) {
		return nil, errors.New("the kernel's arguments hold a control character")
	}
	files := map[string][]byte{}
	for name, line := range map[string]string{
		GRUBArgsFile:     "set args='" + strings.ReplaceAll(args, "'", `'\''`) + "'",
		ISOLINUXArgsFile: "APPEND quiet " + args,
	} {
		if len(line) > maxArgsLine {
			return nil, fmt.Errorf("%w: shorten the kernel's arguments by %d bytes", ErrTooLarge, len(line)-maxArgsLine)
		}
		files[name] = []byte(line + strings.Repeat("\n", argsSize-len(line)))
	}
	var err error
	files[SettingsFile], err = pack(parameters, settings.NetworkConfig)
	return files, err
}

// pack gives the same bytes for the same input, so a BMC may read one medium from several replicas.
func pack(parameters string, networkConfig []byte) ([]byte, error) {
	var archive bytes.Buffer
	err := cpio.WriteRecords(cpio.Newc.Writer(&archive), []cpio.Record{
		cpio.Directory(settingsDir, 0o700),
		cpio.StaticFile(parametersFile, parameters, 0o600),
		cpio.StaticFile(networkFile, string(networkConfig), 0o600),
		cpio.TrailerRecord,
	})
	if err == nil && archive.Len() > SettingsSize {
		err = fmt.Errorf("%w: %d bytes where %d fit; shorten the network data", ErrTooLarge, archive.Len(), SettingsSize)
	}
	return archive.Bytes(), err
}

// Read returns the settings on a run's medium. It reads only the root directory and the settings.
func Read(medium io.ReaderAt) (Settings, error) {
	root, err := iso9660.Root(medium)
	if err != nil {
		return Settings{}, unreadable(err)
	}
	archive, err := readFile(medium, root, SettingsFile, SettingsSize)
	if err != nil {
		return Settings{}, err
	}
	records, err := cpio.ReadAllRecords(cpio.Newc.Reader(bytes.NewReader(archive)))
	files := map[string][]byte{}
	for _, record := range records {
		if record.ReaderAt != nil && err == nil {
			files[record.Name], err = io.ReadAll(io.NewSectionReader(record, 0, int64(record.FileSize)))
		}
	}
	switch {
	case err != nil:
		return Settings{}, fmt.Errorf("%s on the medium is damaged: %w", SettingsFile, err)
	case len(files[parametersFile]) == 0:
		return Settings{}, ErrNoSettings
	}
	params, err := wire.ParseKernelLine(string(files[parametersFile]))
	settings := Settings{Params: params}
	if len(files[networkFile]) > 0 {
		settings.NetworkConfig = files[networkFile]
	}
	return settings, err
}

// Unpacked returns the settings that the kernel left in the root of a ramdisk, with the
// parameters in the form of a kernel line. The error is fs.ErrNotExist after a boot from no medium.
func Unpacked(root fs.FS) (parameters string, networkConfig []byte, err error) {
	line, err := fs.ReadFile(root, parametersFile)
	if err != nil {
		return "", nil, err
	}
	if len(line) == 0 {
		return "", nil, ErrNoSettings
	}
	networkConfig, err = fs.ReadFile(root, networkFile)
	return string(line), networkConfig, err
}
