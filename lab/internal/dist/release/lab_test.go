package release

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundletest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func TestTheLabsTarball(t *testing.T) {
	name, err := ParseName("v1.2.3", "")
	require.NoError(t, err)
	root, bin := t.TempDir(), bundletest.Bin(t)
	in := Inputs{Licences: filetest.Dir(t, map[string]string{"usr/share/common-licenses/Apache-2.0": "Apache's terms"})}
	in.Plugins = filetest.Dir(t, map[string]string{"kubectl-b7-linux-amd64": "the released plugin"})
	link := func(_ context.Context, name Name, path string) error {
		return os.WriteFile(path, []byte("b7lab "+name.version), 0o700)
	}
	tarball, err := writeLab(t.Context(), root, name, bin, in, link)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(root, "b7lab-v1.2.3-linux-amd64.tar.gz"), tarball)

	// These leave the first as it is.
	_, err = writeLab(t.Context(), root, name, bin, in, func(context.Context, Name, string) error { return errors.New("no linker") })
	require.ErrorContains(t, err, "no linker")
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = writeLab(interrupted, root, name, bin, in, link)
	require.ErrorIs(t, err, context.Canceled)
	filetest.Write(t, bin.Path(tools.Record(tools.Pause)), "1.0")
	_, err = writeLab(t.Context(), root, name, bin, in, link)
	require.ErrorContains(t, err, "the notices do not say whose tools/pause is")

	sh := func(script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = root
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	assert.Equal(t, "b7lab-v1.2.3-linux-amd64.tar.gz\nb7lab-v1.2.3-linux-amd64.tar.gz.sha256\n", sh("ls -A"))
	assert.Equal(t, "b7lab v1.2.3", sh("sha256sum --quiet -c *.sha256; tar -xf *.tar.gz; cat b7lab-v1.2.3-linux-amd64/bin/b7lab"))
	assert.Equal(t, "the released plugin", sh("cat */bin/kubectl-b7"))
	notices := sh("cat */lib/b7lab/NOTICES.txt")
	for _, want := range []string{"Kubernetes v1.34.3: ", "    tools/etcd\n", "    Flask 3.1.3: BSD-3-Clause\n", "Apache's terms", licencesIntro} {
		assert.Contains(t, notices, want)
	}
	assert.NotContains(t, notices, "pip")
}

func TestPythonPackagesNameTheirLicenceInSeveralWays(t *testing.T) {
	for header, want := range map[string]string{
		"License: MIT": "MIT",
		"License: Copyright\nClassifier: License :: OSI Approved :: BSD License": "BSD License",
		"License-File: COPYING\n\nLicense: prose":                                "see its directory",
	} {
		assert.Equal(t, "a 1: "+want, pythonPackage("Metadata-Version: 2.4\nName: a\nVersion: 1\n"+header))
	}
}
