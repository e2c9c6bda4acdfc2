package release

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
)

// unpacked is a directory of the cache that holds the files of a Debian package.
type unpacked string

// read follows no link out of the directory, so it never takes a file of the host.
func (u unpacked) read(name string) ([]byte, error) {
	file, err := os.OpenInRoot(string(u), name)
	if err != nil {
		return nil, u.damaged(err)
	}
	defer file.Close()
	return io.ReadAll(file)
}

// find returns the names that match a pattern, sorted. No match is an error.
func (u unpacked) find(pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(string(u)), pattern)
	if err == nil && len(names) == 0 {
		err = u.damaged(fmt.Errorf("no %s", pattern))
	}
	return names, err
}

func (u unpacked) damaged(err error) error {
	return fmt.Errorf("the Debian package in %s is not as expected (%w); delete that directory and try again", u, err)
}

// caBundle joins the roots of ca-certificates, as installing it would.
func (u unpacked) caBundle() ([]byte, error) {
	names, err := u.find("usr/share/ca-certificates/mozilla/*.crt")
	if err != nil {
		return nil, err
	}
	var bundle []byte
	for _, name := range names {
		root, err := u.read(name)
		if err != nil {
			return nil, err
		}
		bundle = append(append(bundle, bytes.TrimSpace(root)...), '\n')
	}
	return bundle, nil
}

// origin says where a package comes from, and on what terms.
type origin struct {
	// source and version name Debian's source package.
	source, version string
	copyright       []byte
}

var (
	newestEntry = regexp.MustCompile(`^(\S+) \((\S+)\)`)
	// A signed kernel's or GRUB's own source package has only the signatures.
	signedFrom = regexp.MustCompile(`^.*\s+\* (?:Sign kernel from|Update to) (linux|grub2) (\S+)`)
)

// changelogHead is enough bytes for the first lines of a changelog.
const changelogHead = 1024

// origin describes the first package whose name fits a pattern.
func (u unpacked) origin(pattern string) (origin, error) {
	// Debian's own changelog sorts before the upstream project's.
	changelogs, err := u.find("usr/share/doc/" + pattern + "/changelog*.gz")
	if err != nil {
		return origin{}, err
	}
	packed, err := u.read(changelogs[0])
	if err != nil {
		return origin{}, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return origin{}, u.damaged(err)
	}
	head, err := io.ReadAll(io.LimitReader(reader, changelogHead))
	if err != nil {
		return origin{}, u.damaged(err)
	}
	found := signedFrom.FindSubmatch(head)
	if found == nil {
		found = newestEntry.FindSubmatch(head)
	}
	if found == nil {
		return origin{}, u.damaged(fmt.Errorf("%s names no version", changelogs[0]))
	}
	copyright, err := u.read(path.Join(path.Dir(changelogs[0]), "copyright"))
	return origin{source: string(found[1]), version: string(found[2]), copyright: copyright}, err
}
