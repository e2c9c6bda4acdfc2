// Package bootmediumtest makes base images for tests.
package bootmediumtest

import (
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/iso9660"
)

// Base returns a base image that boots nothing. After the placeholders come the given
// number of bytes, which stand for a kernel.
func Base(payload int) []byte {
	files := bootmedium.Placeholders()
	kernel := make([]byte, payload)
	for i := range kernel {
		kernel[i] = byte(i % 251) // A prime, so that a read at the wrong offset shows.
	}
	files["vmlinuz"] = kernel
	image, err := iso9660.Image{Files: files}.Bytes()
	if err != nil {
		panic(err)
	}
	return image
}
