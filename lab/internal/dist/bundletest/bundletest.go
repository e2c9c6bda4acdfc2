// Package bundletest makes small checkouts for tests.
package bundletest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Packages is where Bin's Python environment has its packages.
const Packages = tools.Sushy + "/lib/python3.12/site-packages"

// Bin returns a checkout's bin that only its owner can read. Each program holds its name.
func Bin(t *testing.T) tools.Dir {
	t.Helper()
	bin := tools.Dir(filepath.Join(t.TempDir(), "check[out]"))
	for _, name := range append(tools.Required(), "tools/golangci-lint") {
		filetest.Write(t, bin.Path(name), name)
		require.NoError(t, os.Chmod(bin.Path(name), 0o700))
	}
	for name, content := range map[string]string{
		tools.Record(tools.Kubeadm):                  "1.34.3",
		tools.Sushy + "/pyvenv.cfg":                  "command = venv " + string(bin),
		tools.Sushy + "/bin/flask":                   "#!" + string(bin),
		Packages + "/pip/__init__.py":                "",
		Packages + "/pip-23.dist-info/METADATA":      "Name: pip\n",
		Packages + "/flask/__init__.py":              "import os",
		Packages + "/flask-3.1.3.dist-info/METADATA": "Name: Flask\nVersion: 3.1.3\nLicense-Expression: BSD-3-Clause\n\nName: prose\n",
	} {
		filetest.Write(t, bin.Path(name), content)
	}
	return bin
}
