package debian

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// preferGNU returns a PATH on which GNU's coreutils come first, through links that it makes in dir.
// Ubuntu 25.10 and later have them as gnucomm, gnuinstall and so on. Their usual names are
// the Rust rewrite's, whose comm, chroot and install are known to have behaved differently.
func preferGNU(path, dir string) (string, error) {
	var programs []string
	for _, bin := range filepath.SplitList(path) {
		found, _ := filepath.Glob(filepath.Join(bin, "gnu?*")) // An odd name finds nothing.
		programs = append(programs, found...)
	}
	if len(programs) == 0 {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	for _, program := range programs {
		link := filepath.Join(dir, strings.TrimPrefix(filepath.Base(program), "gnu"))
		if err := os.Symlink(program, link); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return dir + ":" + path, nil
}
