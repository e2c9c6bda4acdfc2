// Package uefi makes a server's firmware boot the disk that was written.
package uefi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf16"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const (
	// global ends the name of each variable that the UEFI specification defines.
	global = "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	// vendor ends the name of the inspector's own.
	vendor = "-5d0c7a3e-62b1-4f58-9c47-b7e1a94d2f06"
	// attributes start each variable's file. They make it non-volatile, and visible to both
	// the firmware and an OS.
	attributes = "\x07\x00\x00\x00"
)

// Variables is the directory on which efivarfs is mounted.
type Variables string

// Entry is the number of a boot entry.
type Entry uint16

func (e Entry) String() string { return fmt.Sprintf("Boot%04X", uint16(e)) }

// PutFirst makes the loader the first boot entry. It replaces the entries named Label, and
// keeps all others in their order. It does not set BootNext, which could outlive the
// machine and override the next machine's network boot.
func (v Variables) PutFirst(loader Loader) (Entry, error) {
	sequence, err := v.bootOrder()
	if err != nil {
		return 0, err
	}
	own, others, err := v.entries()
	if err != nil {
		return 0, err
	}
	var entry Entry
	if len(own) > 0 {
		entry = own[0]
	} else {
		// Firmware may list an entry that it makes only when it needs it.
		for others[entry] || slices.Contains(sequence, entry) {
			if entry == math.MaxUint16 {
				return 0, errors.New("all boot entries are taken; delete some in the firmware's set-up")
			}
			entry++
		}
		own = []Entry{entry}
	}
	if err := v.set(entry.String(), loader.option()); err != nil {
		return 0, err
	}
	sequence = slices.DeleteFunc(sequence, func(e Entry) bool { return slices.Contains(own, e) })
	if err := v.set("BootOrder", encode(entry, sequence)); err != nil {
		return 0, err
	}
	for _, old := range own[1:] {
		_ = os.Remove(v.path(old.String())) // It is no longer in BootOrder, so a failure is harmless.
	}
	return entry, nil
}

// Forget removes the entries named Label, and what SetBootPartition has stored.
func (v Variables) Forget() error {
	sequence, err := v.bootOrder()
	if err != nil {
		return err
	}
	own, _, err := v.entries()
	if err != nil {
		return err
	}
	if kept := slices.DeleteFunc(slices.Clone(sequence), func(e Entry) bool { return slices.Contains(own, e) }); len(kept) < len(sequence) {
		if len(kept) == 0 {
			err = os.Remove(v.path("BootOrder")) // A variable cannot be empty.
		} else {
			err = v.set("BootOrder", encode(kept))
		}
	}
	for _, entry := range own {
		err = errors.Join(err, os.Remove(v.path(entry.String())))
	}
	return errors.Join(err, v.SetBootPartition(Loader{}))
}

func (v Variables) bootOrder() ([]Entry, error) {
	stored, err := v.get("BootOrder")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sequence := make([]Entry, len(stored)/2)
	_, _ = binary.Decode(stored, binary.LittleEndian, sequence) // It has the bytes for that many.
	return sequence, nil
}

// SetBootPartition stores the GUID of the loader's partition for the iPXE script. An MBR
// partition has no GUID, so then the variable is removed.
func (v Variables) SetBootPartition(loader Loader) error {
	path := v.path(wire.BootPartitionVariable)
	unlock(path)
	if guid := loader.partition.ID; guid != "" {
		return v.set(wire.BootPartitionVariable, []byte(guid))
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// unlock clears the immutable flag, which Linux gives each variable that it does
// not know. If that fails, so does the change that follows.
func unlock(path string) {
	const immutable = 0x10
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if flags, err := unix.IoctlGetUint32(int(file.Fd()), unix.FS_IOC_GETFLAGS); err == nil && flags&immutable != 0 {
		_ = unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, int(flags&^immutable))
	}
}

func (v Variables) entries() (own []Entry, others map[Entry]bool, err error) {
	files, err := os.ReadDir(string(v))
	others = map[Entry]bool{}
	for _, file := range files {
		var entry Entry
		if _, err := fmt.Sscanf(file.Name(), "Boot%4X"+global, &entry); err != nil {
			continue
		}
		if option, _ := v.get(entry.String()); isOwn(option) { // An unreadable entry counts as someone else's.
			own = append(own, entry)
		} else {
			others[entry] = true
		}
	}
	return own, others, err
}

func (v Variables) path(name string) string {
	if name == wire.BootPartitionVariable {
		return filepath.Join(string(v), name+vendor)
	}
	return filepath.Join(string(v), name+global)
}

func (v Variables) get(name string) ([]byte, error) {
	content, err := os.ReadFile(v.path(name))
	return content[min(len(attributes), len(content)):], err
}

// set skips a write that changes nothing, to reduce wear on the flash memory.
func (v Variables) set(name string, value []byte) error {
	if old, err := v.get(name); err == nil && bytes.Equal(old, value) {
		return nil
	}
	if err := os.WriteFile(v.path(name), append([]byte(attributes), value...), 0o644); err != nil {
		return fmt.Errorf("the firmware did not store %s; its memory may be full or locked: %w", name, err)
	}
	return nil
}

// Label is the name of the inspector's boot entry, by which it finds it again.
const Label = "Beskar7"

// labelAt is the offset of a load option's description.
const labelAt = 6

// option returns the EFI_LOAD_OPTION that starts the loader. Its device path
// begins at the partition, so the firmware finds the disk in any slot.
func (l Loader) option() []byte {
	const active, media, hardDrive, file, end, wholePath = 1, 4, 1, 4, 0x7f, 0xff
	path := slices.Concat(node(media, hardDrive, l.hardDrive()), node(media, file, encodeText(l.path)), node(end, wholePath, nil))
	var options []byte
	if l.options != "" {
		options = encodeText(l.options)
	}
	return encode(uint32(active), uint16(len(path)), encodeText(Label), path, options)
}

// hardDrive returns the body of the device path node that names the partition.
func (l Loader) hardDrive() []byte {
	const inMBR, inGPT = 1, 2
	p, format := l.partition, byte(inGPT)
	if p.ID == "" {
		format = inMBR
	}
	start, size := p.Start/l.sectorSize, p.Size/l.sectorSize
	return encode(uint32(p.Number), start, size, p.Signature, format, format) // Of the table, and of the signature.
}

func isOwn(option []byte) bool {
	return len(option) > labelAt && bytes.HasPrefix(option[labelAt:], encodeText(Label))
}

func node(kind, subkind byte, data []byte) []byte {
	const headerSize = 4
	return encode(kind, subkind, uint16(headerSize+len(data)), data)
}

func encodeText(text string) []byte {
	return encode(utf16.Encode([]rune(text + "\x00")))
}

// encode joins numbers, or arrays and slices of them, in the firmware's byte order.
func encode(values ...any) (data []byte) {
	for _, value := range values {
		data, _ = binary.Append(data, binary.LittleEndian, value) // Only a type with no fixed size fails.
	}
	return data
}
