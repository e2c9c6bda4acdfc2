// Command tiny-init is the /init of the tiny OS. It prints the provider ID and
// the user-data that its disk was given, and waits for the power button.
package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/ramdisk"
	"github.com/beskar7-lab/beskar7/vms/internal/tinyos"
)

func main() {
	system, err := ramdisk.Start()
	if err != nil {
		fmt.Fprintln(os.Stderr, "tiny-init:", err)
		os.Exit(1)
	}
	lines, err := boot(system)
	if err != nil {
		lines = []string{tinyos.ErrorPrefix + err.Error()}
	}
	for _, line := range lines {
		system.Println(line)
	}
	system.Idle()
}

func boot(system *ramdisk.System) ([]string, error) {
	const mountPoint = "/cidata"
	if err := system.HandlePowerButton(); err != nil {
		return nil, err
	}
	device, err := tinyos.AwaitCIData(os.DirFS("/"), func() error { return system.LoadDrivers(tinyos.FATModules...) })
	if err != nil {
		return nil, err
	}
	if err := ramdisk.Mount("/dev/"+device, mountPoint, "vfat", unix.MS_RDONLY|unix.MS_NODEV); err != nil {
		return nil, err
	}
	return tinyos.Describe(os.DirFS(mountPoint))
}
