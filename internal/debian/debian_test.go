package debian

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/cache"
)

// offlineTools stand in for the real ones, which need a mirror. A "package" is
// an empty file, and unpacks to boot/vmlinuz-NAME.
var offlineTools = map[string]string{
	"mmdebstrap": `for target; do :; done; /bin/mkdir "$target" && : >"$target/apt.conf"`,
	"apt-cache":  `printf '%s\n  Depends: linux-image-6.1.0-1-amd64\n' "$3"`,
	"apt-get":    `test -f "$APT_CONFIG" && shift 3 && for name; do : >"$name.deb"; done`,
	"dpkg-deb":   `/bin/mkdir -p "$3/boot" && : >"$3/boot/vmlinuz-${2%.deb}"`,
}

// install makes these shell scripts the only programs on the PATH.
func install(t *testing.T, tools map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, script := range tools {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	t.Setenv("PATH", dir)
	t.Setenv(mirrorVariable, "")
	useKeyring(t, os.DevNull)
}

func useKeyring(t *testing.T, path string) {
	t.Helper()
	before := keyring
	keyring = path
	t.Cleanup(func() { keyring = before })
}

func TestPackagesAreFetchedOnce(t *testing.T) {
	c := cache.Dir(filepath.Join(t.TempDir(), "my [cache]"))
	install(t, offlineTools)
	dir, err := Packages(t.Context(), c, Bookworm, "seabios", "ipxe")
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(dir, "boot/vmlinuz-seabios"))
	assert.FileExists(t, filepath.Join(dir, "boot/vmlinuz-ipxe"))
	assert.NoDirExists(t, filepath.Join(dir, ".apt"))

	install(t, nil)
	again, err := Packages(t.Context(), c, Bookworm, "ipxe", "seabios")
	require.NoError(t, err, "a warm cache needs no tool")
	assert.Equal(t, dir, again)

	_, err = Packages(t.Context(), c, Trixie, "ipxe", "seabios")
	assert.EqualError(t, err, "mmdebstrap is not installed; `b7lab doctor` names the package to install", "another suite is another entry")
}

func TestFailureShowsTheEndOfTheOutputAndTheRemedy(t *testing.T) {
	install(t, map[string]string{
		"mmdebstrap": `echo first; i=0; while [ $((i+=1)) -lt 50 ]; do echo noise; done; echo "E: not signed" >&2; exit 1`,
	})
	_, err := Packages(t.Context(), cache.Dir(t.TempDir()), Bookworm, "ipxe")
	require.ErrorContains(t, err, "E: not signed")
	assert.ErrorContains(t, err, "set B7LAB_DEBIAN_MIRROR")
	assert.NotContains(t, err.Error(), "first")
}

func TestFetchKernelFollowsTheMetaPackage(t *testing.T) {
	install(t, offlineTools)
	kernel, err := FetchKernel(t.Context(), cache.Dir(t.TempDir()), Bookworm, CloudKernel)
	require.NoError(t, err)
	assert.Equal(t, "vmlinuz-linux-image-6.1.0-1-amd64", filepath.Base(kernel.Image))
}

func TestMmdebstrapArgs(t *testing.T) {
	install(t, nil)
	args, err := mmdebstrapArgs(Trixie, "out.tar")
	require.NoError(t, err)
	assert.Equal(t, []string{"--architectures=amd64", "--keyring=/dev/null", "trixie", "out.tar"}, args)

	t.Setenv(mirrorVariable, " http://mirror.example/debian\r\n")
	withMirror, err := mmdebstrapArgs(Trixie, "out.tar")
	require.NoError(t, err)
	assert.Equal(t, append(args, "http://mirror.example/debian"), withMirror)

	useKeyring(t, filepath.Join(t.TempDir(), "absent.gpg"))
	_, err = mmdebstrapArgs(Trixie, "out.tar")
	assert.ErrorContains(t, err, "install debian-archive-keyring")
}
