package debian

import (
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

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

// Module is a loadable part of a kernel.
type Module struct {
	// Name is spelled with underscores, as the kernel does.
	Name string
	Path string
	// Needs names the modules that must be loaded first.
	Needs []string
	// Wants names modules to try first, of which some may not suit the machine.
	Wants []string
	// Aliases are patterns for the modalias of each device that it drives.
	Aliases []string
	// Firmware holds patterns for the files that it may ask for.
	Firmware []string
}

// Drivers names the modules in some directories of the kernel's tree, such as
// "drivers/ata", that say which devices they drive.
func (k Kernel) Drivers(directories ...string) ([]string, error) {
	var names []string
	for _, dir := range directories {
		err := filepath.WalkDir(filepath.Join(k.modules, "kernel", dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".ko" {
				return err
			}
			module, err := readModule(path)
			if slices.ContainsFunc(module.Aliases, func(alias string) bool { return strings.Contains(alias, ":") }) {
				names = append(names, module.Name)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("listing the drivers in %s: %w", dir, err)
		}
	}
	return names, nil
}

// Modules returns the named modules and all that they need or want, each after
// those. Modules that are built into the kernel are left out.
func (k Kernel) Modules(names ...string) ([]Module, error) {
	paths, err := k.modulePaths()
	if err != nil {
		return nil, err
	}
	var modules []Module
	seen := map[string]bool{}
	byAlias := sync.OnceValue(func() map[string][]string { return aliases(paths) })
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
			// A soft dependency is a module's name, or an alias of any number of modules.
			wanted := module.Wants
			module.Wants = nil
			for _, other := range wanted {
				if path, known := paths[moduleName(other)]; !known {
					module.Wants = append(module.Wants, byAlias()[other]...)
				} else if path != "" {
					module.Wants = append(module.Wants, moduleName(other))
				}
			}
			if err := add(slices.Concat(module.Wants, module.Needs)); err != nil {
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

// aliases maps each alias to the modules that have it.
func aliases(paths map[string]string) map[string][]string {
	modules := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		module, _ := readModule(paths[name]) // One that is built in has no file.
		for _, alias := range module.Aliases {
			modules[alias] = append(modules[alias], name)
		}
	}
	return modules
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
		case key == "firmware":
			module.Firmware = append(module.Firmware, value)
		case key == "softdep":
			before, _, _ := strings.Cut(value, "post:")
			module.Wants = append(module.Wants, strings.Fields(strings.TrimPrefix(before, "pre:"))...)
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
