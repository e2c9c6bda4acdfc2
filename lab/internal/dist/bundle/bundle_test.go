package bundle

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundletest"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/staging"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

func collected(t *testing.T) (Bundle, tools.Dir) {
	t.Helper()
	bin := bundletest.Bin(t)
	b, err := Collect(bin)
	require.NoError(t, err)
	return b, bin
}

func TestAnInstallSurvivesItsCheckoutAndAMove(t *testing.T) {
	b, bin := collected(t)
	first, moved := filepath.Join(t.TempDir(), "my prefix"), Prefix(filepath.Join(t.TempDir(), "moved"))
	require.NoError(t, b.Install(t.Context(), Prefix(first)))
	require.NoError(t, errors.Join(os.RemoveAll(string(bin)), os.Rename(first, string(moved))))

	lib := tools.Dir(moved.Lib())
	assert.Equal(t, "b7lab", filetest.Read(t, moved.Command()))
	assert.Equal(t, "kubectl-b7", filetest.Read(t, string(moved), "bin", "kubectl-b7"))
	for _, name := range tools.Required() {
		if name != tools.SushyPython {
			assert.Equal(t, name, filetest.Read(t, lib.Path(name)))
		}
	}
	assert.Equal(t, "v1.34.3", lib.Version(tools.Kubeadm))
	assert.Equal(t, tools.InstallAgain, lib.Remedy())
	assert.Contains(t, bin.Remedy(), "make setup")
	assert.NoFileExists(t, lib.Path("tools/golangci-lint"))

	for _, python := range []string{"python3.11", "python3.12", "python3.14"} {
		assert.Equal(t, "import os", filetest.Read(t, lib.Path("tools/sushy/lib/"+python+"/site-packages/flask/__init__.py")))
	}
	python, err := os.Readlink(lib.Path(tools.SushyPython))
	require.NoError(t, err)
	assert.Equal(t, "/usr/bin/python3", python)
	assert.Equal(t, "home = /usr/bin\ninclude-system-site-packages = true\n", filetest.Read(t, lib.Path("tools/sushy/pyvenv.cfg")))
	assert.NoFileExists(t, lib.Path("tools/sushy/bin/flask"))
	assert.NoDirExists(t, lib.Path(bundletest.Packages+"/pip"))
}

func TestAllMayReadAnInstallWhateverTheUmask(t *testing.T) {
	b, _ := collected(t)
	top := filepath.Join(t.TempDir(), "opt")
	p := Prefix(filepath.Join(top, "lab"))
	defer syscall.Umask(syscall.Umask(0o077))
	require.NoError(t, b.Install(t.Context(), p))

	modes := map[string]string{}
	require.NoError(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			modes[path] = info.Mode().String()
			assert.Contains(t, []string{"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "Lrwxrwxrwx"}, modes[path], path)
		}
		return err
	}))
	assert.Equal(t, "-rwxr-xr-x", modes[p.Lib()+"/manager"])
	assert.Equal(t, "-rw-r--r--", modes[p.Lib()+"/"+tools.Record(tools.Kubeadm)])
}

func TestAnInstallIsReplacedWholeOrNotAtAll(t *testing.T) {
	b, bin := collected(t)
	p := Prefix(t.TempDir())
	require.NoError(t, b.Install(t.Context(), p))
	stale, scratch := filepath.Join(p.Lib(), "stale"), filepath.Join(string(p), "lib", ".b7lab.partial")
	filetest.Write(t, stale, "")
	filetest.Write(t, bin.Path(tools.B7lab), "newer")

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, b.Install(interrupted, p), context.Canceled)
	b["vanished"] = File{Source: bin.Path("vanished")}
	require.ErrorIs(t, b.Install(t.Context(), p), fs.ErrNotExist)
	delete(b, "vanished")
	err := staging.In(scratch, "install", func(string) error { return b.Install(t.Context(), p) })
	require.ErrorContains(t, err, "another install")
	assert.Equal(t, "b7lab", filetest.Read(t, p.Command()))

	filetest.Write(t, scratch+"/new/b7lab", "what a killed install left")
	require.NoError(t, b.Install(t.Context(), p))
	assert.Equal(t, "newer", filetest.Read(t, p.Command()))
	assert.NoFileExists(t, stale)
	assert.NoDirExists(t, scratch)
}

func TestWhatIsNotOursStays(t *testing.T) {
	b, _ := collected(t)
	for name, want := range map[string]string{
		"lib/b7lab/thesis.tex": "lib/b7lab is not a directory that `make install` made",
		"lib/b7lab":            "lib/b7lab is not a directory that `make install` made",
		"bin/b7lab":            "bin/b7lab is not a link that `make install` made",
		"bin/kubectl-b7":       "bin/kubectl-b7 is not a link that `make install` made",
		"lib":                  "lib (not a directory)",
	} {
		p := Prefix(t.TempDir())
		theirs := filetest.Write(t, filepath.Join(string(p), name), "theirs")
		err := b.Install(t.Context(), p)
		require.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, fs.ErrPermission, "sudo is no remedy")
		assert.Equal(t, "theirs", filetest.Read(t, theirs))
	}
}

func TestBinMayBeALink(t *testing.T) {
	b, _ := collected(t)
	p := Prefix(t.TempDir())
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(string(p), "bin")))
	require.NoError(t, b.Install(t.Context(), p))
	assert.Equal(t, "b7lab", filetest.Read(t, p.Command()))
}

func TestCollectNamesWhatIsMissing(t *testing.T) {
	bin := bundletest.Bin(t)
	require.NoError(t, os.RemoveAll(bin.Path(bundletest.Packages)))
	_, err := Collect(bin)
	require.ErrorContains(t, err, "delete "+bin.Path(tools.Sushy))

	require.NoError(t, errors.Join(os.Remove(bin.Path(tools.Manager)), os.Truncate(bin.Path(tools.Etcd), 0)))
	_, err = Collect(bin)
	assert.ErrorContains(t, err, "lacks manager, tools/etcd; run `make setup build`")
}

func TestParsePrefix(t *testing.T) {
	t.Setenv("HOME", "/home/a b")
	t.Chdir("/usr")
	for given, want := range map[[2]string]Prefix{
		{"", ""}:             "/home/a b/.local",
		{"~", ""}:            "/home/a b",
		{"~/x y/", ""}:       "/home/a b/x y",
		{"~root/x", ""}:      "/root/x",
		{"a/~/$b", ""}:       "/usr/a/~/$b",
		{"/opt", "~/stage"}:  "/home/a b/stage/opt",
		{"/../opt", "stage"}: "/usr/stage/opt",
	} {
		got, err := ParsePrefix(given[0], given[1])
		require.NoError(t, err)
		assert.Equal(t, want, got, given)
	}
	_, err := ParsePrefix("~no-such-user/x", "")
	assert.ErrorContains(t, err, "PREFIX: cannot tell where ~no-such-user is")
}

func TestATarballIsOneDirectoryThatRootOwns(t *testing.T) {
	b, _ := collected(t)
	var packed bytes.Buffer
	require.NoError(t, b.Pack(t.Context(), &packed, "top"))

	plain, err := gzip.NewReader(&packed)
	require.NoError(t, err)
	listing, headers := filetest.Tar(t, plain)
	for _, header := range headers {
		assert.True(t, strings.HasPrefix(header.Name, "top/"), header.Name)
		assert.Zero(t, header.Uid+header.Gid, header.Name)
	}
	assert.Subset(t, listing, []string{
		"drwxr-xr-x top=",
		"Lrwxrwxrwx top/bin/b7lab=../lib/b7lab/b7lab",
		"Lrwxrwxrwx top/bin/kubectl-b7=../lib/b7lab/kubectl-b7",
		"-rwxr-xr-x top/lib/b7lab/tools/etcd=tools/etcd",
		"-rw-r--r-- top/lib/b7lab/.b7lab-install=" + mark,
	})
}
