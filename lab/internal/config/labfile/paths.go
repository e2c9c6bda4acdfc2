package labfile

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/beskar7-lab/beskar7/internal/diskformat"
	"github.com/beskar7-lab/beskar7/internal/qcow2"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

// baseDir returns where the relative paths in a lab file start: in its own
// directory, or in the working one if it is a pipe or the standard input.
func baseDir(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || name == "/dev/stdin" || filepath.Dir(name) == "/dev/fd" {
		return "."
	}
	return filepath.Dir(name)
}

// maxImages bounds the start, which reads each one whole.
const maxImages = 32

// labsImages are the names that a lab's own images have, and the words that choose among them.
var labsImages = []string{"tiny", "kubeadm", "kubeadm-previous", "debian", "unsigned", "own", "preferred"}

func osImages(node yamlfile.Node, dir string) (all map[string]string) {
	for i, pair := range node.Pairs() {
		switch name := pair.Key.Raw(); {
		case i == maxImages:
			pair.Key.Errorf("osImages can have at most %d images; remove this one and any after it", maxImages)
			return nil
		case slices.Contains(labsImages, name):
			pair.Key.Errorf("the lab uses the name %s itself; choose another, such as my-%[1]s", name)
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			pair.Key.Errorf("%.70q cannot name an image; use lowercase letters, digits and inner hyphens or dots", name)
		case pair.Value.IsNull():
			pair.Key.Errorf("the image %s has no file; write its path after the colon", name)
		case all == nil:
			all = map[string]string{}
			fallthrough
		default:
			all[name] = path(pair.Value, dir, checkImage)
		}
	}
	return all
}

// checkImage rejects early an image that the inspector would reject during a deploy.
func checkImage(file *os.File) error {
	head, err := io.ReadAll(io.LimitReader(file, diskformat.HeadSize))
	if err != nil {
		return unreadable(err)
	}
	if name, found := diskformat.Unusable(head); found {
		return fmt.Errorf("it is %s; name a raw or qcow2 image of a whole disk, plain or compressed with gzip, zstd, xz or bzip2 "+
			"(`qemu-img convert -O raw` makes one of a virtual machine's disk)", name)
	}
	if qcow2.Starts(head) {
		_, err = qcow2.ParseHeader(head)
	}
	return err
}

const (
	// An archive is accepted unchecked if its list of images is not within these limits.
	maxEntries  = 10000
	maxUnzipped = 16 << 20

	saveRemedy = "make one with `docker save` or `podman save`, plain or gzipped"
)

// checkArchive looks for the list of images that a Docker or OCI archive has.
func checkArchive(file *os.File) error {
	// The tar reader seeks over the layers of a plain archive.
	var content io.Reader = file
	unzipped := &io.LimitedReader{N: maxUnzipped}
	if zipped, err := gzip.NewReader(file); err == nil {
		unzipped.R, content = zipped, unzipped
	} else if _, err := file.Seek(0, io.SeekStart); err != nil {
		return unreadable(err)
	}
	archive := tar.NewReader(content)
	for entries := range maxEntries {
		header, err := archive.Next()
		switch {
		case err != nil && unzipped.N == 0:
			return nil
		case err != nil && entries == 0:
			return errors.New("it is not a tar archive; " + saveRemedy)
		case errors.Is(err, io.EOF):
			return errors.New("it is not an image archive, having neither manifest.json nor index.json; " + saveRemedy)
		case err != nil:
			return fmt.Errorf("it is damaged or cut short (%w); save or download it again", err)
		}
		if name := filepath.Clean(header.Name); name == "manifest.json" || name == "index.json" {
			return nil
		}
	}
	return nil
}

// preload reads one path, or a list of them.
func preload(node yamlfile.Node, dir string) []string {
	items := []yamlfile.Node{node}
	if !node.IsScalar() {
		items = node.List("an archive")
	}
	if len(items) > maxArchives {
		items[maxArchives].Errorf("preload can have at most %d archives; save several images into one", maxArchives)
		return nil
	}
	var paths []string
	// A file is checked once, however often it is listed.
	checked := map[string]error{}
	check := func(file *os.File) error {
		if _, known := checked[file.Name()]; !known {
			checked[file.Name()] = checkArchive(file)
		}
		return checked[file.Name()]
	}
	for _, item := range items {
		if isImageName(item, dir) {
			item.Errorf("%.200q is no file, and a lab pulls no images; %s, and give its path", item.Word(), saveRemedy)
		} else if path := path(item, dir, check); path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// taggedName matches the end of a container image's name that has a tag or a digest.
var taggedName = regexp.MustCompile(`\w:[\w.-]+$`)

func isImageName(node yamlfile.Node, dir string) bool {
	absolute, _ := resolve(node.Word(), dir) // path reports the error.
	_, err := os.Stat(absolute)
	return errors.Is(err, fs.ErrNotExist) && taggedName.MatchString(node.Word())
}

// path returns the absolute path of a readable file that passes check.
func path(node yamlfile.Node, dir string, check func(*os.File) error) string {
	name := node.Word()
	if name == "" {
		return ""
	}
	if strings.Contains(name, "://") {
		node.Errorf("%.70q is a URL, and a lab has no way out; download the file, and give its path", name)
		return ""
	}
	absolute, err := resolve(name, dir)
	if err == nil {
		err = checkFile(absolute, check)
	}
	if err != nil {
		node.Errorf("cannot use %.200q: %v", cmp.Or(absolute, name), err)
		return ""
	}
	return absolute
}

func resolve(name, dir string) (string, error) {
	if rest, found := strings.CutPrefix(name, "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; write the whole path", err)
		}
		name, dir = rest, home
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	return filepath.Abs(filepath.Join(dir, name))
}

func checkFile(path string, check func(*os.File) error) error {
	// Stat comes first, because opening a pipe blocks until it has a writer.
	switch info, err := os.Stat(path); {
	case err != nil:
		return unreadable(err)
	case info.IsDir():
		return errors.New("it is a directory; name a file")
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file; copy its content into one")
	case info.Size() == 0:
		return errors.New("it is empty; build or download it again")
	}
	file, err := os.Open(path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	return check(file)
}

func unreadable(err error) error {
	remedy := "check the path, which starts in the lab file's directory if it is relative"
	if errors.Is(err, fs.ErrPermission) {
		remedy = "check its permissions"
	}
	return fmt.Errorf("%w; %s", cmp.Or(errors.Unwrap(err), err), remedy)
}
