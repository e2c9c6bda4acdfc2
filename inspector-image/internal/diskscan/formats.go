package diskscan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
)

// volumeHead is how much of a volume's start holds every signature in formats.
const volumeHead = 68 << 10

// The kinds of volume that get special treatment.
const (
	kindExt  = "ext"
	kindFAT  = "vfat"
	kindLVM  = "LVM"
	kindGFS  = "GFS2"
	kindOCFS = "OCFS2"
	kindVMFS = "VMFS"
	kindGPFS = "GPFS"
)

const (
	raidMagic = "\xfc\x4e\x2b\xa9"
	// vmfsMagic is at vmfsOffset, behind a megabyte of zeros.
	vmfsMagic, vmfsOffset = "\x0d\xd0\x01\xc0", 1 << 20
	gpfsPartition         = "37affc90-ef7d-4e96-91c3-2d7ae055b174"
)

// span is the position of a field.
type span struct{ offset, size int }

// signature is the bytes expected at an offset.
type signature struct {
	offset int
	bytes  string
}

func (m signature) in(data []byte) bool {
	return len(data) > m.offset && bytes.HasPrefix(data[m.offset:], []byte(m.bytes))
}

// formats identify volumes. Any other format is "unknown data", which is equally protected.
var formats = []struct {
	kind        string
	magic       signature
	label, uuid span
}{
	{"RAID", signature{0, raidMagic}, span{}, span{16, 16}},
	{"RAID", signature{4096, raidMagic}, span{}, span{4096 + 16, 16}},
	{"LUKS", signature{0, "LUKS\xba\xbe\x00\x02"}, span{24, 48}, span{168, 36}},
	{"LUKS", signature{0, "LUKS\xba\xbe"}, span{}, span{168, 36}},
	{kindLVM, signature{512 + 24, "LVM2 001"}, span{}, span{512 + 32, 32}},
	{"Ceph", signature{0, "bluestore block device"}, span{}, span{}},
	{"bcache", signature{4096 + 24, "\xc6\x85\x73\xf6"}, span{}, span{4096 + 40, 16}},
	{"Oracle ASM", signature{32, "ORCLDISK"}, span{}, span{}},
	{"ZFS", signature{16<<10 + 20, "\x00\x00\x00\x07version"}, span{}, span{}},
	{kindGFS, signature{64 << 10, "\x01\x16\x19\x70"}, span{}, span{}},
	{kindOCFS, signature{1024, "OCFSV2"}, span{}, span{}},
	{kindOCFS, signature{2048, "OCFSV2"}, span{}, span{}},
	{kindOCFS, signature{4096, "OCFSV2"}, span{}, span{}},
	{kindOCFS, signature{8192, "OCFSV2"}, span{}, span{}},
	{"xfs", signature{0, "XFSB"}, span{108, 12}, span{32, 16}},
	{"btrfs", signature{64<<10 + 64, "_BHRfS_M"}, span{64<<10 + 299, 256}, span{64<<10 + 32, 16}},
	{"swap", signature{4096 - 10, "SWAPSPACE2"}, span{1052, 16}, span{1036, 16}},
	{"iso9660", signature{0x8001, "CD001"}, span{0x8028, 32}, span{}},
	{"ntfs", signature{3, "NTFS    "}, span{}, span{72, 8}},
	{"exfat", signature{3, "EXFAT   "}, span{}, span{100, 4}},
	{kindFAT, signature{82, "FAT32   "}, span{71, 11}, span{67, 4}},
	{kindFAT, signature{54, "FAT1"}, span{43, 11}, span{39, 4}},
	{"squashfs", signature{0, "hsqs"}, span{}, span{}},
	{"erofs", signature{1024, "\xe2\xe1\xf5\xe0"}, span{1024 + 64, 16}, span{1024 + 48, 16}},
	{"f2fs", signature{1024, "\x10\x20\xf5\xf2"}, span{}, span{1024 + 108, 16}},
	{kindExt, signature{1024 + 56, "\x53\xef"}, span{1024 + 120, 16}, span{1024 + 104, 16}},
}

// endFormats lie somewhere in the last megabyte of a disk.
var endFormats = []struct{ kind, magic string }{
	{"the backup of a GPT", "EFI PART"},
	{"RAID", "Intel Raid ISM Cfg Sig."},
	{"RAID", "\xde\x11\xde\x11"},
	{"RAID", raidMagic},
	{"DRBD", "\x83\x74\x02\x6b"},
	{"DRBD", "\x83\x74\x02\x6d"},
	{"ZFS", "\x0c\xb1\xba\x00\x00\x00\x00\x00"},
}

// erased lists what wipefs leaves of each format: everything but the signature, which it zeroes.
var erased = [][]signature{
	{{512, zeros(10) + "\x01\x00\x5c"}},  // GPT
	{{4096, zeros(10) + "\x01\x00\x5c"}}, // GPT
	{{1024 + 56, "\x00\x00"}, {1024 + 76, "\x01\x00\x00\x00"}, {1024 + 84, "\x0b\x00\x00\x00"}}, // ext
	{{0, zeros(4)}, {512, "XAGF"}},                    // xfs
	{{0, zeros(4)}, {4096, "XAGF"}},                   // xfs
	{{512, "LABELONE"}, {512 + 24, zeros(8)}},         // LVM
	{{0, zeros(6)}, {72, "sha256\x00"}},               // LUKS
	{{0, "\x00"}, {3, "mkfs.fat"}, {510, "\x00\x00"}}, // FAT
	{{0, zeros(1024) + "\x01" + zeros(3)}, {1032, zeros(4)}, {1052 + 16, zeros(4096 - 1052 - 16)}}, // swap
}

func zeros(n int) string { return strings.Repeat("\x00", n) }

// identify names the volume that starts with head, which has volumeHead bytes.
func identify(head []byte) Volume {
	for _, format := range formats {
		if !format.magic.in(head) {
			continue
		}
		label, _, _ := bytes.Cut(head[format.label.offset:][:format.label.size], []byte{0})
		volume := Volume{Kind: format.kind, Label: strings.TrimSpace(string(label))}
		if uuid := head[format.uuid.offset:][:format.uuid.size]; !IsEmpty(uuid) {
			volume.UUID = uuidText(uuid)
		}
		switch {
		case volume.Kind == kindFAT && volume.Label == "NO NAME":
			volume.Label = ""
		case volume.Kind == kindLVM:
			volume.Label = volumeGroup(head)
		}
		return volume
	}
	return Volume{}
}

func uuidText(id []byte) string {
	switch len(id) {
	case 4:
		return fmt.Sprintf("%04X-%04X", binary.LittleEndian.Uint16(id[2:]), binary.LittleEndian.Uint16(id))
	case 8:
		return fmt.Sprintf("%016X", binary.LittleEndian.Uint64(id))
	case 16:
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	return strings.Trim(fmt.Sprintf("%q", id), `"`) // It is stored as text.
}

// volumeGroup returns the name by which an OS finds its logical volumes.
func volumeGroup(head []byte) string {
	const area, newestAt, maxName = 4096, 40, 128
	start := binary.LittleEndian.Uint64(head[area+newestAt:])
	if start == 0 || start > volumeHead-area-maxName {
		return ""
	}
	if name, _, found := bytes.Cut(head[area+start:][:maxName], []byte(" {")); found {
		return string(name)
	}
	return ""
}

// IsEmpty reports whether data are as on a new disk: all zeros, or all ones.
func IsEmpty(data []byte) bool {
	return bytes.Count(data, []byte{0}) == len(data) || bytes.Count(data, []byte{0xff}) == len(data)
}
