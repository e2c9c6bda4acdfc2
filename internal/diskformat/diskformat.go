// Package diskformat identifies files that are often mistaken for a disk image.
package diskformat

import "bytes"

var formats = []struct {
	offset      int
	magic, name string
}{
	{0, "\x04\x22\x4d\x18", "lz4-compressed"},
	{0, "\x5d\x00\x00", "lzma-compressed"},
	{0, "LZIP", "lzip-compressed"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive"},
	{0, "hsqs", "a SquashFS file system"},
	{0, "PK\x03\x04", "a zip archive"},
	{257, "ustar", "a tar archive"},
	{0, "KDMV", "a VMDK image"},
	{0, "vhdxfile", "a VHDX image"},
	{0, "conectix", "a VHD image"},
	{64, "\x7f\x10\xda\xbe", "a VDI image"},
	{0x8001, "CD001", "an ISO image"},
}

// HeadSize is how much of a file is needed to identify its format.
const HeadSize = 64 << 10

// Unusable names the format of data that start with head, unless they may be a raw or
// qcow2 image, or one that is compressed with gzip, zstd, xz or bzip2.
func Unusable(head []byte) (name string, found bool) {
	for _, format := range formats {
		if len(head) > format.offset && bytes.HasPrefix(head[format.offset:], []byte(format.magic)) {
			return format.name, true
		}
	}
	if len(head) == 0 {
		return "empty", true
	}
	if bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("<")) {
		return "an HTML or XML page", true
	}
	return "", false
}
