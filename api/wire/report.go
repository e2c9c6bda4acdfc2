package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode"
)

// MaxParsedReportSize bounds the JSON form of a Report that ParseReport returns.
const MaxParsedReportSize = 500 << 10

// What is kept of a report. Each list has room of its own, in bytes of JSON, so
// that thousands of paths to a SAN cannot crowd out the NICs that identify the server.
const (
	maxTextSize = 256
	maxEntries  = 4096

	cpuRoom     = 64 << 10
	memoryRoom  = 32 << 10
	diskRoom    = 192 << 10
	nicRoom     = 192 << 10
	addressRoom = 4 << 10
	nameRoom    = 4 << 10
	featureRoom = 1 << 10
)

// ErrMalformedReport is the only error of ParseReport, which so repeats nothing of its input.
var ErrMalformedReport = errors.New("the report is not a JSON object with fields of the right types")

// ParseReport reads the body of RouteInspection into a report that Kubernetes
// can store and a terminal can show. Texts lose their control characters and
// are cut at 256 bytes. A list that is too long loses its last entries, which
// can only make a server look smaller than it is; whole is then false.
func ParseReport(body []byte) (report Report, whole bool, err error) {
	// The lists stay text at first: "{}," is 3 bytes, and a decoded entry 30 times that.
	var raw struct {
		Report

		CPUs   json.RawMessage `json:"cpus"`
		Memory json.RawMessage `json:"memory"`
		Disks  json.RawMessage `json:"disks"`
		NICs   json.RawMessage `json:"nics"`

		Features json.RawMessage `json:"features"`
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) || json.Unmarshal(body, &raw) != nil {
		return Report{}, false, ErrMalformedReport
	}

	var p reportParser
	report = raw.Report
	clean(&report.Manufacturer, &report.Model, &report.SerialNumber, &report.FirmwareVersion, &report.BootModeDetected,
		&report.SystemUUID, &report.TargetDisk, &report.TargetDiskError, &report.InstallID)
	clean(&report.BootMACAddress, &report.ContractVersion)
	report.CPUs = parseList(&p, raw.CPUs, cpuRoom, func(c CPU) CPU {
		clean(&c.ID, &c.Vendor, &c.Model, &c.Frequency)
		return c
	})
	report.Memory = parseList(&p, raw.Memory, memoryRoom, func(m Memory) Memory {
		clean(&m.ID, &m.Type, &m.Capacity, &m.Speed)
		return m
	})
	report.Disks = parseList(&p, raw.Disks, diskRoom, p.disk)
	report.Features = p.texts(raw.Features, featureRoom)
	report.NICs = parseList(&p, raw.NICs, nicRoom, p.nic)
	if p.malformed {
		return Report{}, false, ErrMalformedReport
	}
	return report, !p.shortened, nil
}

type reportParser struct{ malformed, shortened bool }

type rawDisk struct {
	Disk

	StableNames json.RawMessage `json:"stableNames"`
}

func (p *reportParser) disk(raw rawDisk) Disk {
	disk := raw.Disk
	clean(&disk.Name, &disk.Model, &disk.Type, &disk.SerialNumber, &disk.WWN, &disk.Contents)
	disk.StableNames = p.texts(raw.StableNames, nameRoom)
	return disk
}

type rawNIC struct {
	NIC

	IPAddresses json.RawMessage `json:"ipAddresses"`
}

func (p *reportParser) nic(raw rawNIC) NIC {
	nic := raw.NIC
	clean(&nic.Name, &nic.MACAddress, &nic.Driver, &nic.Speed)
	nic.IPAddresses = p.texts(raw.IPAddresses, addressRoom)
	return nic
}

func (p *reportParser) texts(list json.RawMessage, room int) []string {
	return parseList(p, list, room, func(text string) string {
		clean(&text)
		return text
	})
}

// parseList decodes one entry at a time, and stops at the first that does not fit.
func parseList[Raw, Entry any](p *reportParser, list json.RawMessage, room int, convert func(Raw) Entry) (entries []Entry) {
	if list == nil || string(list) == "null" {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(list))
	if start, _ := decoder.Token(); start != json.Delim('[') {
		p.malformed = true
		return nil
	}
	for decoder.More() {
		var raw Raw
		if decoder.Decode(&raw) != nil {
			p.malformed = true
			return nil
		}
		entry := convert(raw)
		stored, _ := json.Marshal(entry) // Entries hold only texts, integers and booleans.
		if room -= len(stored) + len(","); room < 0 || len(entries) == maxEntries {
			p.shortened = true
			break
		}
		entries = append(entries, entry)
	}
	return entries
}

func clean(texts ...*string) {
	for _, text := range texts {
		kept := strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return -1
			}
			return r
		}, *text)
		// The copy lets go of the rest of a long text.
		*text = strings.Clone(strings.ToValidUTF8(kept[:min(len(kept), maxTextSize)], ""))
	}
}
