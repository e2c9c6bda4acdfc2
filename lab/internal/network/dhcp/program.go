package dhcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
)

// copyDnsmasq returns a copy of the machine's dnsmasq, in dir. AppArmor's profile for the
// system's service goes by the program's path, and allows none of the lab's files.
func copyDnsmasq(dir string) (string, error) {
	installed, err := exec.LookPath("dnsmasq")
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(installed)
	if err != nil {
		return "", err
	}
	// A child that is forked meanwhile would hold the file open for writing, so that it could not run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, "dnsmasq")
	return path, atomicfile.WriteFile(path, program, 0o700)
}
