package bundle

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// pythons can all use the same packages. These are plain Python but for bcrypt,
// which keeps to the stable ABI, and two that do without their compiled parts.
var pythons = []string{"python3.11", "python3.12", "python3.13", "python3.14"}

// addSushy builds a new virtual environment around the checkout's Python packages. The
// checkout's own contains absolute paths, and works with only one version of Python.
func (b Bundle) addSushy(bin tools.Dir) error {
	files := os.DirFS(string(bin))
	found, err := fs.Glob(files, tools.Sushy+"/lib/python3*/site-packages")
	if err != nil || len(found) != 1 {
		return fmt.Errorf("it has %d site-packages directories", len(found))
	}
	packages := found[0]
	b[tools.SushyPython] = File{Link: hostdeps.Python}
	b[tools.Sushy+"/pyvenv.cfg"] = File{Content: []byte("home = " + path.Dir(hostdeps.Python) + "\ninclude-system-site-packages = true\n")}
	for _, python := range pythons {
		if own := path.Base(path.Dir(packages)); python != own {
			b[tools.Sushy+"/lib/"+python] = File{Link: own}
		}
	}
	return fs.WalkDir(files, packages, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			b[name] = File{Source: bin.Path(name)}
		case name == packages+"/pip" || strings.HasPrefix(name, packages+"/pip-"):
			return fs.SkipDir
		}
		return nil
	})
}
