package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

// tool returns the path of a program that make test installs.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), "../../../../bin/tools"), name))
	require.NoError(t, err)
	require.FileExists(t, path, "run `make test`, which installs it")
	return path
}

func gzipped(text string) string {
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // Writing to memory cannot fail.
	_ = writer.Close()
	return packed.String()
}

// smallInputs are laid out like the real ones.
func smallInputs(t *testing.T) Inputs {
	t.Helper()
	built := filetest.Dir(t, map[string]string{"manager": "the manager", "vmlinuz": "the kernel", "initrd.img": "the ramdisk", "inspector.iso": "the CD"})
	return Inputs{
		Kubectl: tool(t, "kubectl"), Manager: filepath.Join(built, "manager"), Inspector: built,
		Plugins: filetest.Dir(t, map[string]string{"kubectl-b7-linux-amd64": "ELF", "kubectl-b7-darwin-amd64": "Intel", "kubectl-b7-darwin-arm64": "Apple"}),
		Kernel: filetest.Dir(t, map[string]string{
			"usr/share/doc/linux-image-6/changelog.gz": gzipped("linux-signed-amd64 (6.1+1) stable; urgency=high\n\n  * Sign kernel from linux 6.1-1\n"),
			"usr/share/doc/linux-image-6/copyright":    "Kernel terms: see /usr/share/common-licenses/GPL-2.\n",
		}),
		Loaders: filetest.Dir(t, map[string]string{
			"usr/share/doc/shim-signed/changelog.gz":           gzipped("shim-signed (1.51) stable; urgency=medium\n"),
			"usr/share/doc/shim-signed/copyright":              "shim terms\n",
			"usr/share/doc/grub-efi-amd64-signed/changelog.gz": gzipped("grub-efi-amd64-signed (1+2.06+13) stable; urgency=medium\n\n  * Update to grub2 2.06-13\n"),
			"usr/share/doc/grub-efi-amd64-signed/copyright":    "GRUB terms\n",
			"usr/share/doc/isolinux/changelog.Debian.gz":       gzipped("syslinux (3:6.04-3) unstable; urgency=medium\n"),
			"usr/share/doc/isolinux/copyright":                 "ISOLINUX terms\n",
		}),
		IPXE: filetest.Dir(t, map[string]string{
			"usr/lib/ipxe/ipxe.pxe": "for BIOS", "usr/lib/ipxe/snponly.efi": "for UEFI", "usr/lib/ipxe/undionly.kpxe": "behind a proxy",
			"usr/share/doc/ipxe/changelog.Debian.gz": gzipped("ipxe (1.21+dfsg-1) unstable; urgency=medium\n"),
			"usr/share/doc/ipxe/changelog.gz":        gzipped("Upstream's news\n"),
			"usr/share/doc/ipxe/copyright":           "iPXE terms\n",
		}),
		CARoots: filetest.Dir(t, map[string]string{
			"usr/share/ca-certificates/mozilla/B.crt":    "root B\n",
			"usr/share/ca-certificates/mozilla/A.crt":    "root A",
			"usr/share/doc/ca-certificates/changelog.gz": gzipped("ca-certificates (2025) unstable; urgency=medium\n"),
			"usr/share/doc/ca-certificates/copyright":    "Root terms\n",
		}),
		Licences: filetest.Dir(t, map[string]string{"usr/share/common-licenses/GPL-2": "All of the GPL\n", "usr/share/common-licenses/BSD": "Unused\n"}),
	}
}

func write(t *testing.T, root, version string, in Inputs) string {
	t.Helper()
	name, err := ParseName(version, "registry.example.com/team/manager")
	require.NoError(t, err)
	directory, err := Write(t.Context(), root, name, in)
	require.NoError(t, err)
	return directory
}

// contents returns a directory's files by name, and "" for each directory in it.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		all[entry.Name()] = ""
		if !entry.IsDir() {
			all[entry.Name()] = filetest.Read(t, dir, entry.Name())
		}
	}
	return all
}

func TestWhatAReleaseHolds(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	directory := write(t, root, "v1.2.3", smallInputs(t))
	require.Equal(t, filepath.Join(root, "infrastructure-beskar7", "v1.2.3"), directory)
	all := contents(t, directory)
	names := slices.Sorted(maps.Keys(all))
	assert.Equal(t, []string{
		"NOTICES.txt", "beskar7-manager.tar", "checksums.txt", "cluster-template-kube-vip.yaml", "cluster-template-topology.yaml", "cluster-template.yaml",
		"clusterclass-beskar7.yaml", "infrastructure-components.yaml", "initrd.img", "inspector.iso", "ipxe.pxe",
		"kubectl-b7-darwin-amd64", "kubectl-b7-darwin-arm64", "kubectl-b7-linux-amd64", "metadata.yaml", "snponly.efi", "undionly.kpxe", "vmlinuz",
	}, names)
	assert.Equal(t, []string{"the kernel", "the ramdisk", "the CD", "for BIOS", "for UEFI"},
		[]string{all["vmlinuz"], all["initrd.img"], all["inspector.iso"], all["ipxe.pxe"], all["snponly.efi"]})

	t.Run("checksums of every other file", func(t *testing.T) {
		check := exec.CommandContext(t.Context(), "sha256sum", "--check", "--strict", "checksums.txt")
		check.Dir, check.Env = directory, []string{"LC_ALL=C"}
		output, err := check.CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Equal(t, len(names)-1, bytes.Count(output, []byte(": OK\n")))
	})
	t.Run("the series, and those that upgrade to it", func(t *testing.T) {
		assert.YAMLEq(t, `{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Metadata, releaseSeries: [
{major: 1, minor: 2, contract: v1beta2}, {major: 1, minor: 1, contract: v1beta2}, {major: 1, minor: 0, contract: v1beta2}]}`, all["metadata.yaml"])
	})
	t.Run("the sources and terms of Debian's parts", func(t *testing.T) {
		for _, want := range []string{
			"shim-signed 1.51\n", "grub2 2.06-13\n", "syslinux 3:6.04-3\n", "GRUB terms",
			"linux 6.1-1\n", "ipxe 1.21+dfsg-1\n", "ca-certificates 2025\n", "Kernel terms", "iPXE terms", "Root terms", "All of the GPL",
		} {
			assert.Contains(t, all["NOTICES.txt"], want)
		}
		assert.NotContains(t, all["NOTICES.txt"], "Unused")
	})
	t.Run("the manager's image", func(t *testing.T) {
		tag, err := name.NewTag("registry.example.com/team/manager:v1.2.3")
		require.NoError(t, err)
		image, err := tarball.ImageFromPath(filepath.Join(directory, "beskar7-manager.tar"), &tag)
		require.NoError(t, err)
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, "65532:65532", config.Config.User)
		listing, _ := filetest.Tar(t, mutate.Extract(image))
		assert.Subset(t, listing, []string{"-rwxr-xr-x manager=the manager", "-rw-r--r-- etc/ssl/certs/ca-certificates.crt=root A\nroot B\n"})
	})
	t.Run("the same bytes from the same inputs elsewhere", func(t *testing.T) {
		assert.Equal(t, all, contents(t, write(t, t.TempDir(), "v1.2.3", smallInputs(t))))
	})
}

func TestPublishingReplacesOnlyItsOwnVersion(t *testing.T) {
	root := filetest.Dir(t, map[string]string{"p/v1/kept": "1", "p/v2/stale": "2", ".partial/new/file": "of a killed run"})
	require.NoError(t, publish(t.Context(), root, filepath.Join(root, "p", "v2"), files{"file": []byte("3")}))
	assert.Equal(t, map[string]string{"kept": "1"}, contents(t, filepath.Join(root, "p", "v1")))
	assert.Equal(t, map[string]string{"file": "3"}, contents(t, filepath.Join(root, "p", "v2")))
	assert.Equal(t, []string{ConfigFile, "p"}, slices.Sorted(maps.Keys(contents(t, root))))
	assert.Contains(t, contents(t, root)[ConfigFile], "/p/v2/"+componentsFile)
}

func TestPublishingThatFailsChangesNothing(t *testing.T) {
	root := filetest.Dir(t, map[string]string{"p/v1/file": "old", ConfigFile: "old"})
	directory, next := filepath.Join(root, "p", "v1"), files{"file": []byte("new")}

	assert.ErrorIs(t, publish(t.Context(), root, directory, files{"file": nil, "no/directory": nil}), os.ErrNotExist)

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, publish(interrupted, root, directory, next), context.Canceled)

	other, err := os.Open(root)
	require.NoError(t, err)
	defer other.Close()
	require.NoError(t, unix.Flock(int(other.Fd()), unix.LOCK_EX))
	assert.ErrorContains(t, publish(t.Context(), root, directory, next), "another release")

	assert.Equal(t, map[string]string{"file": "old"}, contents(t, directory))
	assert.Equal(t, map[string]string{"p": "", ConfigFile: "old"}, contents(t, root))
}

func TestADamagedPackageIsNamed(t *testing.T) {
	outside := filetest.Dir(t, map[string]string{"root.crt": "the host's"})
	linked := filetest.Dir(t, map[string]string{"usr/share/ca-certificates/mozilla/A.crt": "root A"})
	require.NoError(t, os.Symlink(filepath.Join(outside, "root.crt"), filepath.Join(linked, "usr/share/ca-certificates/mozilla/B.crt")))
	for _, dir := range []string{linked, t.TempDir()} {
		_, err := unpacked(dir).caBundle()
		assert.ErrorContains(t, err, dir+" is not as expected")
	}
	_, err := unpacked(filetest.Dir(t, map[string]string{"usr/share/doc/a/changelog.gz": gzipped("News")})).origin("*")
	assert.ErrorContains(t, err, "names no version")
}
