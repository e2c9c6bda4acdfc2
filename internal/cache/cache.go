// Package cache keeps built images in directories named by the hash of their inputs.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is the directory that holds a cache.
type Dir string

// Default returns the user's cache: $B7LAB_CACHE, or else b7lab in the user's
// cache directory.
func Default() (Dir, error) {
	if dir := os.Getenv("B7LAB_CACHE"); dir != "" {
		abs, err := filepath.Abs(dir)
		return Dir(abs), err
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no directory for the image cache (%w); set B7LAB_CACHE to one", err)
	}
	return Dir(filepath.Join(base, "b7lab")), nil
}

// Key names an entry: what it is, and everything that its content depends on.
type Key struct {
	// Name must fit ownName, or Entries skips the entry.
	Name string
	// Values are versions, package lists, embedded files and the like.
	Values []string
	// Files are paths whose content, not whose name, is an input.
	Files []string
}

// Path returns the directory of an entry, whether or not it has been built.
func (d Dir) Path(key Key) (string, error) {
	sum := sha256.New()
	for _, value := range key.Values {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(value), value)
	}
	for _, path := range key.Files {
		digest, err := FileDigest(path)
		if err != nil {
			return "", fmt.Errorf("input of %s: %w", key.Name, err)
		}
		_, _ = io.WriteString(sum, digest)
	}
	return filepath.Join(string(d), key.Name+"-"+hex.EncodeToString(sum.Sum(nil))[:16]), nil
}

// Get returns the directory of an entry. If there is none, build fills an empty
// directory, which takes the entry's name only when build succeeds. Of several
// processes that want the same entry, one builds it and the others wait. Remove
// keeps the entry for as long as this process lives.
func (d Dir) Get(ctx context.Context, key Key, build func(dir string) error) (string, error) {
	path, err := d.Path(key)
	if err != nil {
		return "", err
	}
	if found, err := hold(ctx, path); found || err != nil {
		return path, err
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return "", fmt.Errorf("cannot write the image cache (%w); set B7LAB_CACHE to another directory", err)
	}
	// Read-only, so that a lock file made by root serves the user too.
	lock, err := os.OpenFile(d.lockFile(key.Name), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := AwaitLock(ctx, lock, unix.LOCK_EX); err != nil {
		return "", fmt.Errorf("waiting for another build to release %s: %w", lock.Name(), err)
	}
	if found, err := hold(ctx, path); found || err != nil {
		return path, err
	}

	// One name for each lock, so the next build removes what a killed one left.
	partial := filepath.Join(string(d), "."+key.Name+partialSuffix)
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o755)); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", errors.Join(err, os.RemoveAll(partial))
	}
	// Without this, a power cut could leave a truncated entry under its final name.
	if err := unix.Syncfs(int(lock.Fd())); err != nil {
		return "", err
	}
	// The lock survives the rename, so Remove never finds the new entry unlocked.
	if _, err := hold(ctx, partial); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

// FileDigest returns the SHA-256 of a file as "sha256:<hex>".
func FileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil)), nil
}
