package hardware

import (
	"cmp"
	"fmt"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// memory returns the modules that SMBIOS lists. Where it lists none, or does not
// know the size of one, a single entry stands for all of the RAM.
func (h Host) memory() []wire.Memory {
	var modules []wire.Memory
	for _, entry := range h.structures("17") {
		device := memoryDevice{entry}
		size, known := device.size()
		switch {
		case !device.isRAM():
		case !known:
			return h.mappedMemory()
		case size > 0: // Otherwise the slot is empty.
			modules = append(modules, device.report(size))
		}
	}
	if len(modules) == 0 {
		return h.mappedMemory()
	}
	return modules
}

// mappedMemory adds up the firmware's memory map. The kernel's own total would
// lack what the kernel itself uses, and so miss a minimum that the host meets.
func (h Host) mappedMemory() []wire.Memory {
	const (
		regions = "sys/firmware/memmap/"
		// RAM comes in multiples of this; the firmware keeps a little for itself.
		granule = 128 * mib
	)
	var total int64
	for _, name := range h.list(regions) {
		if region := regions + name; h.text(region+"/type") == "System RAM" {
			total += h.number(region+"/end") - h.number(region+"/start") + 1
		}
	}
	if total <= 0 {
		return nil
	}
	return []wire.Memory{{ID: "System RAM", Capacity: capacity((total + granule - 1) / granule * granule)}}
}

func capacity(size int64) string {
	if size%gib == 0 {
		return fmt.Sprintf("%dGiB", size/gib)
	}
	return fmt.Sprintf("%dMiB", size/mib)
}

// memoryDevice is a structure of type 17.
type memoryDevice struct{ structure }

// The offsets of its fields.
const (
	fieldSize         = 0x0c
	fieldLocator      = 0x10
	fieldType         = 0x12
	fieldSpeed        = 0x15
	fieldExtendedSize = 0x1c
)

var memoryTypes = map[uint32]string{
	0x03: "DRAM", 0x07: "RAM", 0x0f: "SDRAM", 0x12: "DDR", 0x13: "DDR2", 0x18: "DDR3", 0x1a: "DDR4",
	0x1d: "LPDDR3", 0x1e: "LPDDR4", 0x20: "HBM", 0x21: "HBM2", 0x22: "DDR5", 0x23: "LPDDR5", 0x24: "HBM3",
}

// isRAM is false for the firmware's flash chip, which some boards list too.
func (d memoryDevice) isRAM() bool {
	const firstROM, lastROM = 0x08, 0x0c
	kind := d.field(fieldType, 1)
	return kind < firstROM || kind > lastROM
}

func (d memoryDevice) size() (bytes int64, known bool) {
	const unknown, extended, inKiB = 0xffff, 0x7fff, 0x8000
	switch size := int64(d.field(fieldSize, 2)); {
	case size == unknown:
		return 0, false
	case size == extended:
		size = int64(d.field(fieldExtendedSize, 4))
		return size * mib, size > 0
	case size&inKiB != 0:
		return (size &^ inKiB) * kib, true
	default:
		return size * mib, true
	}
}

func (d memoryDevice) report(size int64) wire.Memory {
	module := wire.Memory{ID: cmp.Or(d.text(fieldLocator), d.name), Type: memoryTypes[d.field(fieldType, 1)], Capacity: capacity(size)}
	if speed := d.field(fieldSpeed, 2); speed != 0 && speed != 0xffff {
		module.Speed = fmt.Sprintf("%dMT/s", speed)
	}
	return module
}
