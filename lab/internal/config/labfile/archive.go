package labfile

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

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
