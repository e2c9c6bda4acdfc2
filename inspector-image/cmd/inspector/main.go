// Command inspector is the /init of the ramdisk that a host boots to be inspected,
// deployed or erased. It reads its parameters from the kernel command line, or
// from the virtual medium that it was booted from.
//
// Anywhere else it does nothing, except that with --dry-run it posts the
// hardware report and stops.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/agent"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/network"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/uefi"
	"github.com/beskar7-lab/beskar7/internal/ramdisk"
)

const (
	prefix       = "inspector: "
	efiVariables = "/sys/firmware/efi/efivars"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix(prefix)
	system, err := ramdisk.Start()
	if err == nil {
		runAsInit(system, asksForDryRun(os.Args[1:]))
	}

	dryRun := flag.Bool("dry-run", false, "post the hardware report and stop; leave the network and the disks alone")
	flag.Parse()
	if *dryRun {
		err = inspect()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// asksForDryRun reads the arguments of an init, which are all the words of the
// kernel line that the kernel does not know. Package flag would stop at the first,
// such as the "vmlinuz" that iPXE adds under UEFI, and the disk would be written.
func asksForDryRun(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-"), "dry-run") })
}

// runAsInit never returns. After a failure the host stays on, with the cause on
// its consoles.
func runAsInit(system *ramdisk.System, dryRun bool) {
	started := time.Now()
	logf := func(format string, args ...any) {
		system.Println(fmt.Sprintf("%s[%5.1fs] ", prefix, time.Since(started).Seconds()) + fmt.Sprintf(format, args...))
	}
	logf("loading drivers")
	system.Logf = logf
	for _, err := range []error{system.ServeModuleRequests(), system.LoadDrivers(), system.HandlePowerButton()} {
		if err != nil {
			logf("warning: %v", err)
		}
	}
	a, err := newAgent(logf)
	a.LoadDrivers = func() error { return system.LoadDrivers() }
	a.LoadUSBStorage = func() error { return system.LoadDrivers(ramdisk.USBStorageModules...) }
	if _, err := os.Stat(filepath.Dir(efiVariables)); err == nil {
		a.Firmware = sync.OnceValues(mountVariables)
	} else {
		_ = system.LoadDrivers("edd") // It lists the BIOS's drives. Without it their order is inferred.
	}
	switch {
	case err != nil:
	case dryRun:
		err = a.Inspect(context.Background())
	case a.Params.Mode != "":
		if powerOff, _ := a.RunMode(context.Background(), network.Kernel{}); powerOff { // It logs its own failure.
			logf("powering off")
			err = system.PowerOff()
		}
	case a.Provision(context.Background(), network.Kernel{}) == nil: // It logs its own failure.
		logf("provisioned; rebooting")
		err = system.Reboot()
	}
	if err != nil {
		logf("failed: %v", err)
	}
	logf("idle until the host is powered off")
	system.Idle()
}

func mountVariables() (uefi.Variables, error) {
	if err := ramdisk.LoadModules("efivarfs"); err != nil {
		return "", err
	}
	return efiVariables, ramdisk.Mount("efivarfs", efiVariables, "efivarfs", 0)
}

func inspect() error {
	a, err := newAgent(log.Printf)
	if err != nil {
		return err
	}
	return a.Inspect(context.Background())
}

func newAgent(logf func(format string, args ...any)) (agent.Agent, error) {
	line, err := os.ReadFile("/proc/cmdline")
	if err != nil {
		return agent.Agent{}, err
	}
	a := agent.Agent{Host: hardware.Host("/"), Logf: logf}
	err = a.ReadSettings(string(line), os.DirFS("/"))
	return a, err
}
