package debian

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

// CloudKernel is the meta package of the kernel for virtual machines. It boots
// quickly, but has few drivers for real hardware.
const CloudKernel = "linux-image-cloud-amd64"

// GenericKernel is the meta package of the kernel for real machines.
const GenericKernel = "linux-image-amd64"

// Kernel is an unpacked kernel package.
type Kernel struct {
	// Image is the path of the vmlinuz file.
	Image   string
	modules string
}

// FetchKernel returns the cached kernel to which a meta package points.
func FetchKernel(ctx context.Context, c cache.Dir, suite, meta string) (Kernel, error) {
	dir, err := c.Get(ctx, cache.Key{Name: "debian-" + meta, Values: []string{"kernel", suite}}, func(dir string) error {
		return withApt(ctx, suite, dir, func(a apt) error {
			depends, err := a.run(ctx, "apt-cache", "depends", "--", meta)
			if err != nil {
				return fmt.Errorf("cannot find %s in Debian %s: %w", meta, suite, err)
			}
			match := versionedKernel.FindStringSubmatch(depends)
			if match == nil {
				return fmt.Errorf("%s depends on no kernel; name a meta package such as %s", meta, CloudKernel)
			}
			return a.unpack(ctx, dir, match[1])
		})
	})
	if err != nil {
		return Kernel{}, err
	}
	return openKernel(dir)
}

var versionedKernel = regexp.MustCompile(`(?m)^\s*Depends: (linux-image-\d\S+)$`)

func openKernel(dir string) (Kernel, error) {
	files, _ := os.ReadDir(filepath.Join(dir, "boot")) // An unreadable directory holds no kernel either.
	for _, file := range files {
		if release, ok := strings.CutPrefix(file.Name(), "vmlinuz-"); ok {
			return Kernel{
				Image:   filepath.Join(dir, "boot", file.Name()),
				modules: filepath.Join(dir, "lib", "modules", release),
			}, nil
		}
	}
	return Kernel{}, fmt.Errorf("%s holds no kernel; delete it and try again", dir)
}
