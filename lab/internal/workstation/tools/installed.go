package tools

import (
	"os"
	"path"
	"strings"
)

const (
	// InstallMark is a file that only an installed or unpacked Dir has.
	InstallMark = ".b7lab-install"
	// Sushy is the Python environment of SushyPython.
	Sushy = "tools/sushy"

	// InstallAgain is the remedy for damage to an installed Dir.
	InstallAgain = "install b7lab again, with `make install` or from its tarball"
)

// Installed reports whether the directory is a copy, with no checkout around it.
func (d Dir) Installed() bool {
	_, err := os.Stat(d.Path(InstallMark))
	return err == nil
}

// Remedy says what to do about a damaged helper file.
func (d Dir) Remedy() string {
	if d.Installed() {
		return InstallAgain
	}
	return "delete the file and run `make setup`"
}

// Record names the file in which set-up writes the version of a helper file.
func Record(name string) string {
	return path.Join(path.Dir(name), ".versions", path.Base(name))
}

// Version returns the version of a third-party program, as in "v1.34.3", or "" if
// the program or its record is missing.
func (d Dir) Version(name string) string {
	record, _ := os.ReadFile(d.Path(Record(name)))
	version := strings.TrimPrefix(strings.TrimSpace(string(record)), "v")
	if _, err := os.Stat(d.Path(name)); err != nil || version == "" {
		return ""
	}
	return "v" + version
}
