package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// exitTimeout bounds the wait for the kernel to end a killed lab's processes.
const exitTimeout = time.Minute

// endByForce kills a supervisor that does not answer, if there is one, and
// cleans up in its place.
func endByForce(ctx context.Context, paths state.Paths) error {
	processes, err := paths.LoadProcesses()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	if err := processes.Supervisor.Kill(ctx); err != nil {
		return err
	}
	lock, err := takeLock(paths)
	if err != nil {
		return fmt.Errorf("%w; run b7lab down again", err)
	}
	defer lock.Close()
	return cleanUp(paths)
}

// cleanUp removes what outlives a lab's namespaces, except its logs, which it
// gives to the owner. The caller holds the lock.
func cleanUp(paths state.Paths) error {
	if err := removeLeftovers(paths); err != nil {
		return err
	}
	var shared error
	if info, err := os.Stat(paths.Logs); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		shared = state.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}.Give(paths.Logs)
	}
	return errors.Join(shared, os.Remove(paths.Dir))
}

// removeLeftovers removes a lab's cgroups and empties its directory. The lab's mounts
// exist only in its own namespace, so the removal cannot stray through one.
func removeLeftovers(paths state.Paths) error {
	processes, err := paths.LoadProcesses()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	if err := processes.Init.Kill(ctx); err != nil {
		return err
	}
	if err := removeCgroups("/sys/fs/cgroup", paths.Cgroup()); err != nil {
		return err
	}
	entries, err := os.ReadDir(paths.Dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(paths.In(entry.Name())))
	}
	return err
}

// removeCgroups removes a top-level group, with those below it, from the one
// hierarchy of cgroup v2 or from each of cgroup v1.
func removeCgroups(root, name string) error {
	tops, err := filepath.Glob(filepath.Join(root, "*", name))
	if err != nil {
		return err
	}
	for _, top := range append(tops, filepath.Join(root, name)) {
		var groups []string
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return nil
		})
		for _, group := range slices.Backward(groups) {
			if err := os.Remove(group); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w; run b7lab down again", err)
			}
		}
	}
	return nil
}
