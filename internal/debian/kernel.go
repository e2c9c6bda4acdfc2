package debian

import (
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

// CloudKernel is the meta package of the kernel for virtual machines. It boots
// quickly, but has few drivers for real hardware.
const CloudKernel = "linux-image-cloud-amd64"

// Kernel is an unpacked kernel package.
type Kernel struct {
	// Image is the path of the vmlinuz file.
	Image   string
	modules string
}

// Module is a loadable part of a kernel.
type Module struct {
	// Name is spelled with underscores, as the kernel does.
	Name string
	Path string
	// Needs names the modules that must be loaded first.
	Needs []string
	// Aliases are patterns for the modalias of each device that it drives.
	Aliases []string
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
	files, _ := os.ReadDir(filepath.Join(dir, "boot")) // An unreadable folder holds no kernel either.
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

// Modules returns the named modules and all that they need, each after those
// that it needs. Modules that are built into the kernel are left out.
func (k Kernel) Modules(names ...string) ([]Module, error) {
	paths, err := k.modulePaths()
	if err != nil {
		return nil, err
	}
	var modules []Module
	seen := map[string]bool{}
	var add func(names []string) error
	add = func(names []string) error {
		for _, name := range names {
			name = moduleName(name)
			path, known := paths[name]
			if !known {
				return fmt.Errorf("%s has no module %s", filepath.Base(k.Image), name)
			}
			if path == "" || seen[name] {
				continue
			}
			seen[name] = true
			module, err := readModule(path)
			if err != nil {
				return fmt.Errorf("reading %s: %w", path, err)
			}
			if err := add(module.Needs); err != nil {
				return err
			}
			modules = append(modules, module)
		}
		return nil
	}
	if err := add(names); err != nil {
		return nil, err
	}
	return modules, nil
}

// modulePaths maps each module's name to its file, or to "" if it is built in.
func (k Kernel) modulePaths() (map[string]string, error) {
	builtIn, err := os.ReadFile(filepath.Join(k.modules, "modules.builtin"))
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for path := range strings.FieldsSeq(string(builtIn)) {
		paths[moduleName(path)] = ""
	}
	return paths, filepath.WalkDir(k.modules, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".ko" {
			paths[moduleName(path)] = path
		}
		return err
	})
}

// readModule reads what depmod would, which runs only when a package is installed.
func readModule(path string) (Module, error) {
	file, err := elf.Open(path)
	if err != nil {
		return Module{}, err
	}
	defer file.Close()
	section := file.Section(".modinfo")
	if section == nil {
		return Module{}, fmt.Errorf("no .modinfo section among its %d", len(file.Sections))
	}
	info, err := section.Data()
	if err != nil {
		return Module{}, err
	}
	module := Module{Name: moduleName(path), Path: path}
	for field := range strings.SplitSeq(string(info), "\x00") {
		switch key, value, _ := strings.Cut(field, "="); {
		case key == "alias":
			module.Aliases = append(module.Aliases, value)
		case key == "depends" && value != "":
			for name := range strings.SplitSeq(value, ",") {
				module.Needs = append(module.Needs, moduleName(name))
			}
		}
	}
	return module, nil
}

func moduleName(path string) string {
	return strings.ReplaceAll(strings.TrimSuffix(filepath.Base(path), ".ko"), "-", "_")
}
