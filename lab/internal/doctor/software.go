package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/lab/internal/tools"
)

func checkPlatform(m machine, _ Needs) Result {
	if m.platform != "linux/amd64" {
		return fail(m.platform+", but a lab runs on linux/amd64 only", "use an x86-64 Linux machine or VM")
	}
	return ok(m.platform)
}

func checkPrivileges(m machine, _ Needs) Result {
	switch {
	case m.isRoot:
		return ok("running as root")
	case m.Command("sudo") != "":
		return ok("sudo is installed")
	}
	return fail("not root, and sudo is not installed", "have root install sudo and allow you to use it, or run as root")
}

func checkPackages(m machine, _ Needs) Result {
	missing := m.Missing(hostdeps.Lab())
	if len(missing) == 0 {
		return ok("podman, libvirt, QEMU and the rest are installed")
	}
	var names []string
	for _, need := range missing {
		names = append(names, need.Name)
	}
	detail := "missing " + strings.Join(names, ", ")
	if m.IsDebianLike() {
		return fail(detail, "run `make setup` in the checkout")
	}
	return fail(detail, "install with your distribution's package manager: "+hostdeps.Describe(missing))
}

func checkHelperFiles(m machine, needs Needs) Result {
	missing := slices.DeleteFunc(tools.Required(), func(name string) bool {
		info, err := m.Stat(needs.Tools.Path(name))
		return err == nil && info.Size() > 0
	})
	if len(missing) > 0 {
		return fail(fmt.Sprintf("%s lacks %s", needs.Tools, strings.Join(missing, ", ")),
			"run `make setup build` in the checkout, and use its bin/b7lab or a link to it")
	}
	return ok("all are in " + string(needs.Tools))
}
