package ownership

import (
	"fmt"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
)

// reportedModes has the words that inspectors use, in lower case.
var reportedModes = map[string]infrav1.BootMode{"uefi": infrav1.BootModeUEFI, "legacy": infrav1.BootModeLegacy, "bios": infrav1.BootModeLegacy}

// checkBootMode returns a condition's reason and message if a report shows another mode than the host's.
func checkBootMode(host *infrav1.PhysicalHost, report wire.Report) *lifecycle.Condition {
	wanted, found := host.Spec.BootMode, reportedModes[strings.ToLower(report.BootModeDetected)]
	if wanted == "" || found == "" || found == wanted {
		return nil
	}
	return &lifecycle.Condition{Reason: infrav1.BootModeMismatchReason, Message: fmt.Sprintf(
		"Host %s has spec.bootMode %s, but its server started in %s mode. Choose the mode in its firmware, or change spec.bootMode",
		host.Name, wanted, found)}
}
