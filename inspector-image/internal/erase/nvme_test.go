package erase

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestSafeFormats(t *testing.T) {
	const crypto, userData = 0x400, 0x200
	for name, c := range map[string]struct {
		oacs, fna, namespaces, dlfeat, flbas, dps byte
		want                                      []uint32
	}{
		"no format":                     {oacs: 0x1d, fna: 4, namespaces: 1, dlfeat: 1},
		"user data":                     {oacs: 2, namespaces: 32, dlfeat: 9, want: []uint32{userData}},
		"the key first":                 {oacs: 2, fna: 4, namespaces: 32, dlfeat: 2, want: []uint32{crypto, userData}},
		"a format of all namespaces":    {oacs: 2, fna: 5, namespaces: 2, dlfeat: 1},
		"an erase of all namespaces":    {oacs: 2, fna: 6, namespaces: 2, dlfeat: 1},
		"all, where there can be one":   {oacs: 2, fna: 3, namespaces: 1, dlfeat: 1, want: []uint32{userData}},
		"it may read as noise":          {oacs: 2, fna: 4, namespaces: 1, dlfeat: 8},
		"the sector size is kept":       {oacs: 2, dlfeat: 1, flbas: 0x23, want: []uint32{userData | 0x1003}},
		"so are metadata and checksums": {oacs: 2, dlfeat: 1, flbas: 0x10, dps: 0x09, want: []uint32{userData | 0x130}},
	} {
		controller, namespace := make([]byte, 4096), make([]byte, 4096)
		controller[256], controller[516], controller[524] = c.oacs, c.namespaces, c.fna
		namespace[26], namespace[29], namespace[33] = c.flbas, c.dps, c.dlfeat
		var got []uint32
		for _, f := range safeFormats(controller, namespace) {
			got = append(got, f.dword10)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestACommandHasTheKernelsLayout(t *testing.T) {
	var c adminCommand
	assert.Equal(t, []uintptr{4, 24, 36, 40, 64, 72}, []uintptr{
		unsafe.Offsetof(c.namespace), unsafe.Offsetof(c.data), unsafe.Offsetof(c.dataSize),
		unsafe.Offsetof(c.dword10), unsafe.Offsetof(c.timeoutMS), unsafe.Sizeof(c),
	})
}
