package ramdisk

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Where a ramdisk keeps its modules, relative to its root.
const (
	// ModuleDir holds a file NAME.ko for each module.
	ModuleDir = "modules"
	// ModuleIndex has a line "NAME needs OTHER" for each of their dependencies,
	// "NAME wants OTHER" for each soft one, "NAME drives PATTERN" for each of
	// their aliases, and "NAME built-in" for a module that has no file.
	ModuleIndex = ModuleDir + "/index"
)

// USBStorageModules are loaded only by name, so that a program can let the other
// disks get their names first.
var USBStorageModules = []string{"usb_storage", "uas"}

// LoopExt4Modules are what a ramdisk must hold to mount an ext2, ext3 or ext4
// file system through a loop device.
var LoopExt4Modules = []string{"loop", "ext4"}

// drivers does the work of udev and modprobe.
type drivers struct {
	root    string
	insert  func(path string) error
	needs   map[string][]string
	wants   map[string][]string
	aliases []alias
	tried   map[string]bool
	// matched holds the modalias files whose modules have been tried.
	matched map[string]bool
}

// alias keeps the literal start of its pattern, which rules out most devices cheaply.
type alias struct{ start, pattern, module string }

func readDrivers(root string, insert func(path string) error) (*drivers, error) {
	index, err := os.ReadFile(filepath.Join(root, ModuleIndex))
	if err != nil {
		return nil, err
	}
	d := &drivers{
		root: root, insert: insert,
		needs: map[string][]string{}, wants: map[string][]string{},
		tried: map[string]bool{}, matched: map[string]bool{},
	}
	for line := range strings.SplitSeq(string(index), "\n") {
		module, fact, _ := strings.Cut(line, " ")
		switch relation, value, _ := strings.Cut(fact, " "); relation {
		case "needs":
			d.needs[module] = append(d.needs[module], value)
		case "wants":
			d.wants[module] = append(d.wants[module], value)
		case "drives":
			pattern := withoutSlashes(value)
			d.aliases = append(d.aliases, alias{pattern[:strings.IndexAny(pattern+"*", `*?[\`)], pattern, module})
		case "built-in":
			d.tried[module] = true
		}
	}
	return d, nil
}

// load tries each module once, after those that it needs.
func (d *drivers) load(names ...string) error {
	var errs []error
	for _, name := range names {
		if d.tried[name] {
			continue
		}
		d.tried[name] = true
		if _, err := os.Stat(filepath.Join(d.root, "sys/module", name, "initstate")); err == nil {
			continue // The kernel asked for it first.
		}
		_ = d.load(d.wants[name]...) // Such as a checksum for another kind of CPU.
		errs = append(errs, d.load(d.needs[name]...))
		if err := d.insert(filepath.Join(d.root, ModuleDir, name+".ko")); err != nil {
			errs = append(errs, fmt.Errorf("loading driver %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// loadForDevices repeats until it finds nothing new, because a bus's driver reveals the
// devices on that bus.
func (d *drivers) loadForDevices() error {
	var errs []error
	for {
		before := len(d.tried)
		files, _ := filepath.Glob(filepath.Join(d.root, "sys/bus/*/devices/*/modalias")) // Only a malformed pattern fails.
		if cards, _ := os.ReadDir(filepath.Join(d.root, "sys/bus/mmc/devices")); len(cards) > 0 {
			errs = append(errs, d.load(d.modulesFor("mmc:block")...)) // A card has no modalias file.
		}
		for _, file := range files {
			if d.matched[file] {
				continue
			}
			d.matched[file] = true
			content, _ := os.ReadFile(file) // A device that has gone needs no driver.
			errs = append(errs, d.load(d.modulesFor(strings.TrimSpace(string(content)))...))
		}
		if len(d.tried) == before {
			return errors.Join(errs...)
		}
	}
}

func (d *drivers) modulesFor(modalias string) []string {
	modalias = withoutSlashes(modalias)
	var names []string
	for _, a := range d.aliases {
		if !strings.HasPrefix(modalias, a.start) || slices.Contains(USBStorageModules, a.module) {
			continue
		}
		if matched, _ := path.Match(a.pattern, modalias); matched {
			names = append(names, a.module)
		}
	}
	return names
}

// withoutSlashes lets the "*" of path.Match stand for anything, as in an alias.
func withoutSlashes(s string) string {
	return strings.ReplaceAll(s, "/", "_")
}

func insertModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.FinitModule(int(file.Fd()), "", 0); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

// modprobePath is the name under which the kernel runs the init to load a module.
const modprobePath = "/modprobe"

// LoadModules loads the named modules, for code that has no System. Outside the
// init of a ramdisk it does nothing: there the kernel has a modprobe to ask.
func LoadModules(names ...string) error {
	if !isInit() {
		return nil
	}
	d, err := readDrivers("/", insertModule)
	if err != nil {
		return err
	}
	return d.load(names...)
}

// ServeModuleRequests lets the kernel load the modules that it asks for itself,
// such as a PHY's driver, a checksum or a file system.
func (*System) ServeModuleRequests() error {
	if err := os.Symlink("/init", modprobePath); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/kernel/modprobe", []byte(modprobePath), 0)
}

// modprobe loads what a name or an alias stands for, and returns an exit status.
func modprobe(root string, insert func(path string) error, request string) int {
	d, err := readDrivers(root, insert)
	if err != nil {
		return 1
	}
	names := d.modulesFor(request)
	name := strings.ReplaceAll(withoutSlashes(request), "-", "_")
	if _, err := os.Stat(filepath.Join(root, ModuleDir, name+".ko")); err == nil {
		names = []string{name}
	}
	status := 1
	for _, name := range names {
		if d.load(name) == nil {
			status = 0
		}
	}
	return status
}

const (
	// driverTimeout is how long a driver has to start its devices and scan their buses.
	driverTimeout = 2 * time.Minute
	// driverReminder is how often a wait for a driver is logged.
	driverReminder = 5 * time.Second
)

// timeoutLoader keeps a dead controller from stopping the boot. A module that is loading
// cannot be stopped, so after the timeout it continues in the background.
type timeoutLoader struct {
	insert func(path string) error
	onWait func(name string)
	// stuck shortens later waits. Once one scan hangs, the kernel blocks every later module's
	// load on it, although that module has done its work.
	stuck bool
}

func (l *timeoutLoader) load(path string) error {
	done := make(chan error, 1)
	go func() { done <- l.insert(path) }()
	for waited := driverReminder; ; waited += driverReminder {
		select {
		case err := <-done:
			return err
		case <-time.After(driverReminder):
		}
		if l.stuck || waited >= driverTimeout {
			l.stuck = true
			return fmt.Errorf("it is not ready after %s", waited)
		}
		l.onWait(strings.TrimSuffix(filepath.Base(path), ".ko"))
	}
}
