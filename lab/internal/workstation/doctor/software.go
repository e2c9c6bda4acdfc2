package doctor

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func checkPlatform(m machine, _ Needs) Result {
	if unfit := m.UnfitToRun(); unfit != nil {
		return fail(unfit.Cause, unfit.Remedy)
	}
	return ok(m.Platform)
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

func checkPackages(m machine, needs Needs) Result {
	missing := m.Missing(hostdeps.RunningLab())
	if len(missing) == 0 {
		return ok("podman, libvirt, QEMU and the rest are installed")
	}
	var names []string
	for _, need := range missing {
		names = append(names, need.Name)
	}
	detail := "missing " + strings.Join(names, ", ")
	switch {
	case !m.IsDebianLike():
		return fail(detail, "install with your distribution's package manager: "+hostdeps.Describe(missing))
	case m.isInstalled(tools.Dir(needs.Tools)):
		return fail(detail, "run: "+m.aptLine(missing))
	}
	return fail(detail, "run `make setup` in the checkout")
}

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

func checkHelperFiles(m machine, needs Needs) Result {
	bin := tools.Dir(needs.Tools)
	// A checkout makes the rest when it is needed.
	needed := tools.Minimal()
	if m.isInstalled(bin) {
		needed = tools.Required()
	}
	missing := slices.DeleteFunc(needed, func(name string) bool {
		info, err := m.Stat(bin.Path(name))
		return err == nil && info.Size() > 0 || name == tools.SushyPython && m.lacksSystemPython(bin)
	})
	remedy := "run `make setup build` in the checkout, and use its bin/b7lab or a link to it"
	if m.isInstalled(bin) {
		remedy = tools.InstallAgain
	}
	if len(missing) > 0 {
		return fail(fmt.Sprintf("%s lacks %s", bin, strings.Join(missing, ", ")), remedy)
	}
	if supported := m.sushyPythons(bin); len(supported) > 0 && m.PythonName() != "" && !slices.Contains(supported, m.PythonName()) {
		if m.isInstalled(bin) {
			remedy = "install b7lab again with `make install` on this machine, which fetches sushy-tools for its Python"
		}
		return fail(fmt.Sprintf("the sushy-tools in %s is for %s, but %s is %s",
			bin, strings.Join(supported, ", "), hostdeps.Python, m.PythonName()), remedy)
	}
	return ok("all are in " + needs.Tools)
}

func (m machine) isInstalled(dir tools.Dir) bool {
	_, err := m.Stat(dir.Path(tools.InstallMark))
	return err == nil
}

// lacksSystemPython reports whether sushy's interpreter is a broken link only
// because a package is missing, which checkPackages reports.
func (m machine) lacksSystemPython(dir tools.Dir) bool {
	_, err := fs.ReadLink(m.Root, strings.TrimPrefix(dir.Path(tools.SushyPython), "/"))
	return err == nil && len(m.Missing(hostdeps.PythonLibvirt())) > 0
}

// sushyPythons returns the versions of Python that the sushy-tools environment has packages for.
func (m machine) sushyPythons(dir tools.Dir) []string {
	entries, _ := fs.ReadDir(m.Root, strings.TrimPrefix(dir.Path(tools.Sushy+"/lib"), "/"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
