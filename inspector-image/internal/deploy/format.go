package deploy

import "bytes"

// formats are the things that people take for a raw disk image.
var formats = []struct {
	offset      int
	magic, name string
}{
	{0, "\x1f\x8b\x08", "gzip-compressed"},
	{0, "\x28\xb5\x2f\xfd", "zstd-compressed"},
	{0, "\xfd7zXZ\x00", "xz-compressed"},
	{0, "BZh", "bzip2-compressed"},
	{0, "PK\x03\x04", "a zip archive"},
	{257, "ustar", "a tar archive"},
	{0, "QFI\xfb", "a qcow2 image"},
	{0, "KDMV", "a VMDK image"},
	{0, "vhdxfile", "a VHDX image"},
	{0, "conectix", "a VHD image"},
	{64, "\x7f\x10\xda\xbe", "a VDI image"},
	{0x8001, "CD001", "an ISO image"},
}

// otherFormat names the format of data that start with head, unless they may be
// a raw image.
func otherFormat(head []byte) (name string, found bool) {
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
