package support

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Archive is a .tar.gz being written. It gets its name only once it is complete.
type Archive struct {
	path, dir string
	file      *os.File
	zip       *gzip.Writer
	tar       *tar.Writer
}

// Create begins an archive whose files are all in one directory. The caller must Discard it.
func Create(path, dir string) (*Archive, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, errExists(path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".b7lab-*.partial")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s (%w); choose another place for it", path, errors.Unwrap(err))
	}
	zip := gzip.NewWriter(file)
	return &Archive{path: path, dir: dir, file: file, zip: zip, tar: tar.NewWriter(zip)}, nil
}

func errExists(path string) error {
	return fmt.Errorf("%s exists already; choose another name, or remove it", path)
}

// AddText adds a stream, redacted.
func (a *Archive) AddText(ctx context.Context, name string, text io.Reader, r Redactor) error {
	// A tar needs the size first, and redaction changes it.
	spool, err := os.CreateTemp(filepath.Dir(a.path), ".b7lab-*.partial")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := errors.Join(os.Remove(spool.Name()), r.Copy(ctx, spool, text)); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return a.add(name, size, io.NewSectionReader(spool, 0, size))
}

// AddJSON adds a value, redacted.
func (a *Archive) AddJSON(name string, value any, r Redactor) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var tree any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return err
	}
	var clean bytes.Buffer
	encoder := json.NewEncoder(&clean)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r.tree(tree)); err != nil {
		return err
	}
	return a.add(name, int64(clean.Len()), &clean)
}

func (a *Archive) add(name string, size int64, content io.Reader) error {
	header := &tar.Header{Name: path.Join(a.dir, name), Size: size, Mode: 0o600, ModTime: time.Now().Truncate(time.Second)}
	if err := a.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(a.tar, content)
	return err
}

// Finish gives the archive its name, unless a file has taken that meanwhile.
func (a *Archive) Finish() error {
	if err := errors.Join(a.tar.Close(), a.zip.Close(), a.file.Sync()); err != nil {
		return err
	}
	err := unix.Renameat2(unix.AT_FDCWD, a.file.Name(), unix.AT_FDCWD, a.path, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // As on NFS.
		err = os.Link(a.file.Name(), a.path)
	}
	if errors.Is(err, fs.ErrExist) {
		return errExists(a.path)
	} else if err != nil {
		return fmt.Errorf("cannot write %s (%w); choose another place for it", a.path, err)
	}
	return nil
}

// Discard removes the archive, unless Finish has succeeded.
func (a *Archive) Discard() {
	_ = a.file.Close()
	_ = os.Remove(a.file.Name())
}
