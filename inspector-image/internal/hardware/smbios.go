package hardware

import (
	"encoding/binary"
	"strings"
)

// structure is an entry of the firmware's SMBIOS table.
type structure struct {
	// name is the entry's in sysfs.
	name string
	// fields are as many as the firmware's version of SMBIOS has. Some hold the number of a text.
	fields []byte
	texts  []string
}

// structures returns the entries of one type.
func (h Host) structures(kind string) (all []structure) {
	const entries, fieldLength = "sys/firmware/dmi/entries/", 0x01
	for _, name := range h.list(entries) {
		if !strings.HasPrefix(name, kind+"-") {
			continue
		}
		if raw := h.bytes(entries + name + "/raw"); len(raw) > fieldLength {
			length := min(int(raw[fieldLength]), len(raw))
			all = append(all, structure{name, raw[:length], strings.Split(string(raw[length:]), "\x00")})
		}
	}
	return all
}

// field returns a number, or 0 if the structure ends before it.
func (s structure) field(offset, width int) uint32 {
	var value [4]byte
	if offset+width <= len(s.fields) {
		copy(value[:], s.fields[offset:offset+width])
	}
	return binary.LittleEndian.Uint32(value[:])
}

func (s structure) text(offset int) string {
	number := int(s.field(offset, 1))
	if number == 0 || number > len(s.texts) {
		return ""
	}
	return clean(s.texts[number-1])
}
