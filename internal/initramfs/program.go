package initramfs

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
)

// readProgram returns a program without its symbols and debug information,
// which are a third of a Go binary and would only slow the boot.
func readProgram(path string) ([]byte, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	size, err := loadedSize(program)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be the init of a ramdisk (%w); build it with CGO_ENABLED=0 GOOS=linux GOARCH=amd64", path, err)
	}
	// The ELF header's offset, count and name index of the sections just cut off.
	clear(program[0x28:0x30])
	clear(program[0x3c:0x40])
	return program[:size], nil
}

// loadedSize returns how much of a program's file the kernel reads to run it.
func loadedSize(program []byte) (uint64, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || file.Class != elf.ELFCLASS64 || file.Machine != elf.EM_X86_64 {
		return 0, errors.New("it is no x86-64 Linux program")
	}
	var size uint64
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return 0, errors.New("it is linked dynamically")
		}
		size = max(size, segment.Off+segment.Filesz)
	}
	if size == 0 || size > uint64(len(program)) {
		return 0, errors.New("it is incomplete")
	}
	return size, nil
}
