package netboot

import (
	"context"
	"fmt"
	"net"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

// A BIOS numbers its disks from firstDrive. biosDrives of them are tried.
const firstDrive, biosDrives = 0x80, 32

const bootPartition = "${efi/" + wire.BootPartitionVariable + ":string}"

// localDisk returns the script that starts the installed OS.
//
// Some BIOSes halt when iPXE exits, so there it boots the first disk that has a boot
// sector, beginning behind any data disk of which the inspector has told.
//
// UEFI may first spend minutes on other kinds of network boot, so there it starts the
// partition that the inspector named, and no other: a second disk may hold someone
// else's OS. Failing that it exits with an error, without which UEFI would open its
// menu and not try its next boot option.
func (h *handler) localDisk(ctx context.Context, mac net.HardwareAddr) string {
	var bios strings.Builder
	skipped := h.skippedDrives(ctx, mac)
	for i := range biosDrives {
		fmt.Fprintf(&bios, "sanboot --no-describe --drive %#x ||\n", firstDrive+(skipped+i)%biosDrives)
	}
	return `#!ipxe
echo Beskar7: nothing to install, starting the local disk
iseq ${platform} efi && goto uefi ||
` + bios.String() + `exit
:uefi
isset ` + bootPartition + ` && sanboot --no-describe --drive 0 --uuid ` + bootPartition + ` ||
echo Beskar7: leaving the choice of disk to the firmware
exit 1
`
}

// skippedDrives reads the cache, since a server must start even while Kubernetes is down.
func (h *handler) skippedDrives(ctx context.Context, mac net.HardwareAddr) int {
	var hosts infrav1.PhysicalHostList
	if err := h.Cache.List(ctx, &hosts, client.MatchingFields{MACIndex: mac.String()}); err != nil {
		return 0
	}
	for _, host := range hosts.Items {
		if report := host.Status.InspectionReport; report != nil {
			return max(0, int(report.BIOSDrive))
		}
	}
	return 0
}
