package doctor

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
)

// aptLine returns the command that installs the missing packages on this machine.
func (m machine) aptLine(missing []hostdeps.Need) string {
	var packages []string
	for _, need := range missing {
		if name := need.Package(m.aptKnows); !slices.Contains(packages, name) {
			packages = append(packages, name)
		}
	}
	apt := "sudo apt-get"
	if m.Command("sudo") == "" {
		apt = "apt-get"
	}
	return apt + " update; " + apt + " install --no-install-recommends --no-remove " + strings.Join(packages, " ")
}

func aptKnows(name string) bool {
	// A name that is only mentioned by other packages gives no record.
	record, err := exec.Command("apt-cache", "show", name).Output()
	return err == nil && bytes.Contains(record, []byte("Package: "))
}
