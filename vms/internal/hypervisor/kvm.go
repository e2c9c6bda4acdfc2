package hypervisor

import (
	"io/fs"
	"regexp"
)

var virtualisationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)

// KVMWorks reports whether the machine with this root file system can run
// guests under KVM. The device alone does not show that: some virtual machines
// have one whose guests hang, and their processors lack the flag.
func KVMWorks(root fs.FS) bool {
	if _, err := fs.Stat(root, "dev/kvm"); err != nil {
		return false
	}
	cpus, err := fs.ReadFile(root, "proc/cpuinfo")
	return err == nil && virtualisationFlag.Match(cpus)
}
