package hardware

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The directories of udev's links, within /dev/disk.
const (
	byID   = "by-id/"
	byPath = "by-path/"
)

// links names a disk as udev's stock rules do. udev asks the disk itself; the
// kernel keeps the same answers in sysfs.
func (h Host) links(name string) []string {
	dir := "sys/block/" + name
	if h.number(dir+"/hidden") == 1 { // One path to an NVMe namespace, which has a disk of its own.
		return nil
	}
	var ids, links []string
	switch {
	case strings.HasPrefix(name, "nvme"):
		ids = h.nvmeIDs(dir)
	case strings.HasPrefix(name, "vd") && h.text(dir+"/serial") != "":
		ids = []string{"virtio-" + normalize(h.text(dir+"/serial"))}
	case strings.HasPrefix(name, "sd") && h.text(dir+"/device/vendor") == "ATA":
		ids = h.ataIDs(dir + "/device")
	case strings.HasPrefix(name, "sd"):
		ids = h.scsiIDs(dir + "/device")
	}
	for _, id := range ids {
		links = append(links, byID+id)
	}
	for _, pathName := range h.pathNames(name) {
		links = append(links, byPath+pathName)
	}
	return links
}

func (h Host) nvmeIDs(dir string) (ids []string) {
	attribute := func(name string) string { return strings.TrimRight(string(h.bytes(dir+name)), " \n\x00") }
	if model, serial := attribute("/device/model"), attribute("/device/serial"); model != "" && serial != "" {
		// Versions of udev differ in what they make of several spaces in a row.
		for _, id := range slices.Compact([]string{escape(model + "_" + serial), normalize(model + "_" + serial)}) {
			ids = append(ids, "nvme-"+id)
			if namespace := h.text(dir + "/nsid"); namespace != "" {
				ids = append(ids, "nvme-"+id+"_"+namespace)
			}
		}
	}
	if wwid := h.text(dir + "/wwid"); wwid != "" {
		ids = append(ids, "nvme-"+normalize(wwid))
	}
	return ids
}

// The fields of an ATA disk's answer to IDENTIFY DEVICE.
const (
	ataSerial, ataSerialEnd = 2 * 10, 2 * 20
	ataModel, ataModelEnd   = 2 * 27, 2 * 47
	ataWWN, ataWWNEnd       = 2 * 108, 2 * 112
)

// identify returns that answer, or nil.
func (h Host) identify(device string) []byte {
	const offset, size = 60, 512
	page := h.bytes(device + "/vpd_pg89")
	if len(page) < offset+size {
		return nil
	}
	words := page[offset:][:size]
	for word := range slices.Chunk(words, 2) {
		slices.Reverse(word)
	}
	return words
}

// ataModel returns the whole name of an ATA disk, whose SCSI model is cut to 16 characters.
func (h Host) ataModel(device string) string {
	if words := h.identify(device); words != nil && h.text(device+"/vendor") == "ATA" {
		return clean(string(words[ataModel:ataModelEnd]))
	}
	return ""
}

func (h Host) ataIDs(device string) []string {
	words := h.identify(device)
	if words == nil {
		return h.scsiIDs(device) // As udev does where a controller hides that answer.
	}
	id := normalize(string(words[ataModel:ataModelEnd]))
	if number := normalize(string(words[ataSerial:ataSerialEnd])); number != "" {
		id += "_" + number
	}
	ids := []string{"ata-" + id}
	if words[ataWWN]>>4 == 5 {
		ids = append(ids, fmt.Sprintf("wwn-0x%x", words[ataWWN:ataWWNEnd]))
	}
	return ids
}

// The types of a designator.
const (
	vendorSpecific = iota
	t10Vendor
	eui64
	naa
)

// designator is one of the identifiers on a SCSI disk's page 0x83.
type designator struct {
	kind byte
	id   string
}

// rank is highest for the identifier that udev prefers.
func (d designator) rank() int {
	if d.kind == naa && (d.id[0] == '5' || d.id[0] == '6') {
		return int(d.id[0])
	}
	return int(d.kind)
}

func (h Host) scsiIDs(device string) []string {
	const pageHeader = 4
	// Both keep their padding, which separates them from what follows.
	product := strings.TrimSuffix(string(h.bytes(device+"/vendor")), "\n") + strings.TrimSuffix(string(h.bytes(device+"/model")), "\n")
	all := designators(h.bytes(device + "/vpd_pg83"))
	if len(all) == 0 {
		if page := h.bytes(device + "/vpd_pg80"); len(page) > pageHeader {
			return []string{"scsi-" + normalize("S"+product+string(page[pageHeader:]))}
		}
		return nil
	}
	best := slices.MaxFunc(all, func(a, b designator) int { return cmp.Compare(a.rank(), b.rank()) })
	if best.kind == vendorSpecific {
		best.id = product + best.id
	}
	ids := []string{"scsi-" + normalize(fmt.Sprint(best.kind)+best.id)}
	if best.kind == naa {
		ids = append(ids, "wwn-0x"+normalize(best.id))
	}
	return ids
}

// designators returns those of the disk itself, and not of its port or enclosure.
func designators(page []byte) (all []designator) {
	const header, binaryCode, asciiCode = 4, 1, 2
	if len(page) < header {
		return nil
	}
	rest := page[header:min(len(page), header+int(binary.BigEndian.Uint16(page[2:])))]
	for len(rest) >= header && len(rest) >= header+int(rest[3]) {
		code, association, kind, id := rest[0]&0x0f, rest[1]&0x30, rest[1]&0x0f, rest[header:header+int(rest[3])]
		rest = rest[header+len(id):]
		switch {
		case association != 0 || kind > naa || len(id) == 0:
		case code == binaryCode:
			all = append(all, designator{kind, hex.EncodeToString(id)})
		case code == asciiCode:
			all = append(all, designator{kind, string(id)})
		}
	}
	return all
}

var unsafeInLink = regexp.MustCompile(`[^\w#+.:=@\x{a0}-\x{fffc}-]`)

// escape replaces what udev allows in no link.
func escape(s string) string {
	return unsafeInLink.ReplaceAllString(s, "_")
}

// normalize also drops the padding, and makes one underscore of each run of spaces.
func normalize(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return escape(strings.Join(strings.Fields(s), "_"))
}
