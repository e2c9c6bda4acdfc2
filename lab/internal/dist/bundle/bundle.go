// Package bundle takes b7lab and its helper files out of a checkout: into a
// prefix, or into a tarball.
package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/beskar7-lab/beskar7/internal/hostdeps"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Where a prefix has the helper files, and the links to the commands among them.
const (
	libDir = "lib/b7lab"
	binDir = "bin"
)

var commands = []string{tools.B7lab, tools.Plugin}

const mark = "This directory is an installed b7lab. `make install` replaces it as a whole.\n"

// File is a link if it has a Link, or else a copy of Source, or else Content.
type File struct {
	Link, Source string
	Content      []byte
}

// Bundle holds files by their paths in the directory of b7lab.
type Bundle map[string]File

// Collect lists what a lab needs of a checkout's bin.
func Collect(bin tools.Dir) (Bundle, error) {
	b := Bundle{tools.InstallMark: {Content: []byte(mark)}}
	var missing []string
	for _, name := range tools.Required() {
		if info, err := os.Stat(bin.Path(name)); err != nil || info.Size() == 0 {
			missing = append(missing, name)
			continue
		}
		b[name] = File{Source: bin.Path(name)}
		if bin.Version(name) != "" {
			b[tools.Record(name)] = File{Source: bin.Path(tools.Record(name))}
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s lacks %s; run `make setup build`", bin, strings.Join(missing, ", "))
	}
	if err := b.addSushy(bin); err != nil {
		return nil, fmt.Errorf("cannot copy sushy-tools (%w); delete %s and try again", err, bin.Path(tools.Sushy))
	}
	return b, nil
}

// AddPrevious adds the programs of the previous Kubernetes release, if the checkout has them.
func (b Bundle) AddPrevious(bin tools.Dir) {
	for _, name := range tools.OfKubernetes() {
		if name = tools.Previous(name); bin.Version(name) != "" {
			b[name], b[tools.Record(name)] = File{Source: bin.Path(name)}, File{Source: bin.Path(tools.Record(name))}
		}
	}
}

// sink receives a bundle's entries, each directory before what it holds.
type sink func(header *tar.Header, content io.Reader) error

// writeTo puts the files below the relative directory top.
func (b Bundle) writeTo(ctx context.Context, out sink, top string) error {
	// A directory's name ends in a slash, and so sorts just before what it holds.
	entries := Bundle{}
	for name, file := range b {
		name = path.Join(top, name)
		entries[name] = file
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			entries[dir+"/"] = File{}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := entries[name].writeTo(out, name); err != nil {
			return err
		}
	}
	return nil
}

func (f File) writeTo(out sink, name string) error {
	switch {
	case strings.HasSuffix(name, "/"):
		return out(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}, nil)
	case f.Link != "":
		return out(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.Link, Mode: 0o777}, nil)
	case f.Source == "":
		return out(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(f.Content))}, bytes.NewReader(f.Content))
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	mode := int64(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	return out(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: info.Size()}, source)
}

// pythons can all use the same packages. These are plain Python but for bcrypt,
// which keeps to the stable ABI, and two that do without their compiled parts.
var pythons = []string{"python3.11", "python3.12", "python3.13", "python3.14"}

// addSushy builds a new virtual environment around the checkout's Python packages. The
// checkout's own contains absolute paths, and works with only one version of Python.
func (b Bundle) addSushy(bin tools.Dir) error {
	files := os.DirFS(string(bin))
	found, err := fs.Glob(files, tools.Sushy+"/lib/python3*/site-packages")
	if err != nil || len(found) != 1 {
		return fmt.Errorf("it has %d site-packages directories", len(found))
	}
	packages := found[0]
	b[tools.SushyPython] = File{Link: hostdeps.Python}
	b[tools.Sushy+"/pyvenv.cfg"] = File{Content: []byte("home = " + path.Dir(hostdeps.Python) + "\ninclude-system-site-packages = true\n")}
	for _, python := range pythons {
		if own := path.Base(path.Dir(packages)); python != own {
			b[tools.Sushy+"/lib/"+python] = File{Link: own}
		}
	}
	return fs.WalkDir(files, packages, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			b[name] = File{Source: bin.Path(name)}
		case name == packages+"/pip" || strings.HasPrefix(name, packages+"/pip-"):
			return fs.SkipDir
		}
		return nil
	})
}

// compression is low, since there is near a gigabyte to pack.
const compression = 2

// Pack writes a .tar.gz whose one directory, top, is laid out like a prefix. Root owns every entry.
func (b Bundle) Pack(ctx context.Context, out io.Writer, top string) error {
	prefix := Bundle{}
	for _, name := range commands {
		prefix[path.Join(binDir, name)] = File{Link: path.Join("..", libDir, name)}
	}
	for name, file := range b {
		prefix[path.Join(libDir, name)] = file
	}
	packed, _ := gzip.NewWriterLevel(out, compression) // Only a bad level can fail.
	entries, now := tar.NewWriter(packed), time.Now().Truncate(time.Second)
	add := func(header *tar.Header, content io.Reader) error {
		header.ModTime = now
		err := entries.WriteHeader(header)
		if err == nil && content != nil {
			_, err = io.Copy(entries, content)
		}
		return err
	}
	if err := prefix.writeTo(ctx, add, top); err != nil {
		return err
	}
	return errors.Join(entries.Close(), packed.Close())
}
