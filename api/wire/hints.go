package wire

import (
	"fmt"
	"net/url"
	"strconv"
)

const (
	hintMinSize    = "minSizeGigabytes"
	hintRotational = "rotational"
)

func (h *DiskHints) texts() map[string]*string {
	return map[string]*string{
		"deviceName": &h.DeviceName, "hctl": &h.HCTL, "model": &h.Model, "vendor": &h.Vendor, "serialNumber": &h.SerialNumber,
		"wwn": &h.WWN, "wwnWithExtension": &h.WWNWithExtension, "wwnVendorExtension": &h.WWNVendorExtension,
	}
}

// encode returns the hints as a URL's query, in which any text is one word. It
// is empty if no hint is given.
func (h *DiskHints) encode() string {
	if h == nil {
		return ""
	}
	query := url.Values{}
	for name, text := range h.texts() {
		if *text != "" {
			query.Set(name, *text)
		}
	}
	if h.MinSizeGigabytes != 0 {
		query.Set(hintMinSize, strconv.Itoa(h.MinSizeGigabytes))
	}
	if h.Rotational != nil {
		query.Set(hintRotational, strconv.FormatBool(*h.Rotational))
	}
	return query.Encode()
}

// decodeHints refuses a hint that it does not know: without it, the others could match the wrong disk.
func decodeHints(text string) (*DiskHints, error) {
	malformed := fmt.Errorf("%s is malformed, or has a hint that this inspector does not know; use the inspector of the manager's release", keyDiskHints)
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, malformed
	}
	var hints DiskHints
	texts := hints.texts()
	for name := range query {
		switch value := query.Get(name); {
		case value == "":
			return nil, malformed
		case texts[name] != nil:
			*texts[name] = value
		case name == hintMinSize:
			hints.MinSizeGigabytes, err = strconv.Atoi(value)
		case name == hintRotational:
			hints.Rotational = new(bool)
			*hints.Rotational, err = strconv.ParseBool(value)
		default:
			return nil, malformed
		}
		if err != nil {
			return nil, malformed
		}
	}
	if hints == (DiskHints{}) {
		return nil, malformed
	}
	return &hints, nil
}
