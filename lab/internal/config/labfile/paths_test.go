package labfile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// archive returns a tar whose files all have one size.
func archive(t *testing.T, size int, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range names {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(size)}))
		_, err := w.Write(make([]byte, size))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func zipped(t *testing.T, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write(content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestPathsStartInTheFilesDirectory(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", home)
	images := archive(t, 1, "index.json")
	image := write(t, filepath.Join(dir, "site", "my os.raw"), []byte("x"))
	archives := []string{write(t, filepath.Join(dir, "a.tar"), images), write(t, filepath.Join(home, "b.tar"), images)}

	file, err := Load(write(t, "site/lab.yaml", fmt.Appendf(nil, "osImage: my os.raw \r\npreload: [../a.tar, ~/b.tar, %q]\r\n", archives[0])), 0)
	require.NoError(t, err)
	assert.Equal(t, image, file.OSImage)
	assert.Equal(t, archives, file.Preload)
}

func TestThePathsOfAPipeStartInTheWorkingDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	want := write(t, filepath.Join(dir, "a.tar"), archive(t, 1, "index.json"))
	out, in, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	_, err = in.WriteString("preload: a.tar")
	require.NoError(t, err)
	require.NoError(t, in.Close())

	file, err := Load(fmt.Sprint("/dev/fd/", out.Fd()), 0)
	require.NoError(t, err)
	assert.Equal(t, []string{want}, file.Preload)
}

func TestAnOSImageOfAnotherFormatIsRefusedByName(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, content := range map[string][]byte{
		"a VMDK image":  []byte("KDMV"),
		"an ISO image":  append(make([]byte, 0x8000), "\x01CD001"...),
		"a tar archive": archive(t, 1, "disk.raw"),
	} {
		write(t, "os.img", content)
		_, err := parse("lab.yaml", []byte("osImage: os.img"))
		assert.ErrorContains(t, err, "it is "+want+"; name a raw or qcow2 image")
	}
	write(t, "os.img", []byte("QFI\xfb"))
	_, err := parse("lab.yaml", []byte("osImage: os.img"))
	assert.ErrorContains(t, err, "the qcow2 image is damaged")
	write(t, "os.img", zipped(t, make([]byte, 512)))
	_, err = parse("lab.yaml", []byte("osImage: os.img"))
	assert.NoError(t, err)
}

func TestOnlyImageArchivesArePreloaded(t *testing.T) {
	t.Chdir(t.TempDir())
	docker := archive(t, 2000, "abc/layer.tar", "manifest.json")
	for name, test := range map[string]struct {
		content []byte
		problem string
	}{
		"Docker's":               {docker, ""},
		"gzipped":                {zipped(t, docker), ""},
		"OCI, tarred by hand":    {archive(t, 1, "./oci-layout", "./index.json"), ""},
		"too long to unzip here": {zipped(t, archive(t, maxUnzipped, "layer")), ""},
		"empty":                  {nil, "it is empty"},
		"a root file system":     {archive(t, 1, "bin/sh", "app/manifest.json"), "neither manifest.json nor index.json"},
		"gzipped text":           {zipped(t, []byte("text")), "not a tar archive"},
		"zstd":                   {[]byte("\x28\xb5\x2f\xfd and so on"), "plain or gzipped"},
		"cut short":              {docker[:1000], "damaged or cut short"},
	} {
		write(t, "images", test.content)
		_, err := parse("lab.yaml", []byte("preload: [images]"))
		if test.problem == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, test.problem, name)
		}
	}
}

func TestSeveralImagesHaveNamesOfTheirOwn(t *testing.T) {
	dir := t.TempDir()
	load := func(text string) (File, error) {
		return Load(write(t, filepath.Join(dir, "lab.yaml"), []byte(text)), 0)
	}
	want := map[string]string{"v1.2": write(t, filepath.Join(dir, "a.raw"), []byte("x")), "new": write(t, filepath.Join(dir, "b.raw"), []byte("y"))}
	file, err := load("osImages: {v1.2: a.raw, new: b.raw}")
	require.NoError(t, err)
	assert.Equal(t, want, file.OSImages)
	for text, problem := range map[string]string{
		"{tiny: a.raw}": "the lab uses the name tiny itself",
		"{../a: a.raw}": `"../a" cannot name an image`,
		"{a: }":         "the image a has no file",
		"{a: c.raw}":    "no such file",
		"[a.raw]":       "osImages is not a map",
	} {
		_, err := load("osImages: " + text)
		assert.ErrorContains(t, err, problem)
	}
}
