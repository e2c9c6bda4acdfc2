// Package tinyos is the whole user space of the tiny OS: it shows on the console
// what the cidata partition says.
package tinyos

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// The lines on the console. Package tiny exports and explains them.
const (
	ProviderIDPrefix = "tiny: provider-id="
	UserDataPrefix   = "tiny: user-data: "
	ReadyLine        = "tiny: ready"
	ErrorPrefix      = "tiny: error: "
)

// FATModules are the kernel modules that mount the cidata partition.
var FATModules = []string{"vfat", "nls_cp437", "nls_ascii"}

// A serial port sends 11 KB a second, so only the start of large user-data is shown.
const (
	maxShown = 64 << 10
	maxLines = 1000
)

// NVMe and SATA disks appear only some time after their drivers have loaded.
const (
	diskTimeout  = 30 * time.Second
	pollInterval = 100 * time.Millisecond
)

// AwaitCIData is FindCIData for a disk that may not have appeared yet. It does not
// use apimachinery's wait, which grows the stripped tiny-init from 1.9 MB to 4.2 MB.
func AwaitCIData(root fs.FS, loadDrivers func() error) (string, error) {
	for started := time.Now(); ; time.Sleep(pollInterval) {
		if err := loadDrivers(); err != nil {
			return "", err
		}
		if device, err := FindCIData(root); err == nil || time.Since(started) >= diskTimeout {
			return device, err
		}
	}
}

// FindCIData returns the name of the block device that holds a FAT12 or FAT16
// file system labelled cidata. root is the root of the running system.
func FindCIData(root fs.FS) (string, error) {
	const labelStart, labelEnd = 43, 54
	devices, err := fs.ReadDir(root, "sys/class/block")
	if err != nil {
		return "", err
	}
	for _, device := range devices {
		boot, _ := readStart(root, "dev/"+device.Name(), labelEnd) // An unreadable device has no label.
		if len(boot) == labelEnd && bytes.EqualFold(boot[labelStart:], []byte("cidata     ")) {
			return device.Name(), nil
		}
	}
	return "", errors.New("no partition is labelled cidata; deploy this image with the inspector, which adds one")
}

// Describe returns the console lines for the files of a cidata partition.
func Describe(cidata fs.FS) ([]string, error) {
	metaData, err := readStart(cidata, "meta-data", maxShown)
	if err != nil {
		return nil, err
	}
	id := providerID(string(metaData))
	if id == "" {
		return nil, errors.New("the meta-data hold no provider_id")
	}
	userData, err := readStart(cidata, "user-data", maxShown+1)
	if err != nil {
		return nil, err
	}

	lines := []string{ProviderIDPrefix + id}
	cut := len(userData) > maxShown
	text := strings.TrimPrefix(string(userData[:min(len(userData), maxShown)]), "\ufeff")
	for line := range strings.Lines(text) {
		if len(lines) > maxLines {
			cut = true
			break
		}
		lines = append(lines, UserDataPrefix+strings.TrimRight(line, "\r\n"))
	}
	if cut {
		lines = append(lines, UserDataPrefix+"[the rest is not shown]")
	}
	return append(lines, ReadyLine), nil
}

func providerID(metaData string) string {
	for line := range strings.Lines(metaData) {
		if value, ok := strings.CutPrefix(line, "provider_id:"); ok {
			value = strings.TrimSpace(value)
			if unquoted, err := strconv.Unquote(value); err == nil {
				return unquoted
			}
			return value
		}
	}
	return ""
}

func readStart(files fs.FS, name string, size int64) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}
