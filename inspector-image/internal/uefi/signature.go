package uefi

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/fat"
)

// peHeadersSize is how much of a program's start is searched for its headers.
const peHeadersSize = 4096

// CheckSigned returns an error if the loader, or the GRUB that shim would start, carries no
// signature. Whether the signature is good, and its key trusted, only the firmware can tell.
func (l Loader) CheckSigned(disk io.ReaderAt) error {
	system, err := fat.Open(io.NewSectionReader(disk, l.partition.Start, l.partition.Size))
	if err != nil {
		return err
	}
	all, err := vendorFiles(system)
	if err != nil {
		return err
	}
	for _, path := range l.chain(all) {
		file, _ := all.find(path)
		head, err := system.ReadStart(file.File, peHeadersSize)
		if err != nil {
			return err
		}
		if !isSigned(head) {
			return fmt.Errorf("the server has Secure Boot on, and %s is not signed; use an image with shim and a signed GRUB, or switch Secure Boot off", path)
		}
	}
	return nil
}

// chain returns the programs that run before the OS, as far as their names tell.
func (l Loader) chain(all files) []string {
	dir, name := split(l.path)
	// Shim starts the program that its options name. As the fallback loader it starts
	// fbx64.efi if that is there.
	next := dir + grub
	if option, _, _ := strings.Cut(l.options, " "); option != "" {
		_, named := split(option)
		next = dir + named
	}
	_, hasNext := all.find(next)
	_, hasFallback := all.find(dir + "fbx64.efi")
	isShim := slices.Contains(shims, strings.ToLower(name)) || strings.EqualFold(l.path, fallbackPath) && !hasFallback
	if isShim && hasNext {
		return []string{l.path, next}
	}
	return []string{l.path}
}

// isSigned reports whether a PE32+ program has a certificate table.
func isSigned(head []byte) bool {
	const pointerAt, optionalAt, pe32Plus = 0x3c, 24, 0x20b
	const countAt, certificates, certificatesSizeAt = 108, 4, 148 // In the optional header.
	order := binary.LittleEndian
	if len(head) < pointerAt+4 || string(head[:2]) != "MZ" {
		return false
	}
	pe := head[min(int(order.Uint32(head[pointerAt:])), len(head)):]
	if len(pe) < optionalAt+certificatesSizeAt+4 || string(pe[:4]) != "PE\x00\x00" {
		return false
	}
	optional := pe[optionalAt:]
	return order.Uint16(optional) == pe32Plus && order.Uint32(optional[countAt:]) > certificates && order.Uint32(optional[certificatesSizeAt:]) > 0
}
