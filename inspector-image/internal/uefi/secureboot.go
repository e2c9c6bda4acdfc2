package uefi

import (
	"bytes"
	"errors"
	"io/fs"
)

// SecureBoot reports whether the firmware has checked signatures at this boot. Firmware
// that cannot has no such variable.
func (v Variables) SecureBoot() (bool, error) {
	value, err := v.get("SecureBoot")
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return bytes.Equal(value, []byte{1}), err
}
