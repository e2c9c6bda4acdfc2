package caches

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms/kubeadm"
)

// user is a lab that is running, or might be.
type user struct {
	name  string
	paths []string
	// whyUnknown says why its paths are not known. The lab then counts as using every entry.
	whyUnknown string
}

func (m Machine) users() ([]user, error) {
	directories, err := os.ReadDir(m.Labs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot tell which labs run (%w); run this with sudo", err)
	}
	var users []user
	for _, dir := range directories {
		if !dir.IsDir() {
			continue
		}
		lab := state.Paths{Name: dir.Name(), Dir: filepath.Join(m.Labs, dir.Name())}
		presence, err := lab.Presence()
		if err != nil {
			users = append(users, user{name: lab.Name, whyUnknown: "is another user's (they or root can end it with: " + state.Command(lab.Name, "down") + ")"})
		}
		if presence != state.Running {
			continue
		}
		switch spec, err := lab.LoadSpec(); {
		case errors.Is(err, fs.ErrNotExist):
			users = append(users, user{name: lab.Name, whyUnknown: "is starting"})
		case err != nil:
			users = append(users, user{name: lab.Name, whyUnknown: "has an unreadable spec"})
		default:
			users = append(users, user{name: lab.Name, paths: m.pathsOf(spec)})
		}
	}
	return users, nil
}

func (m Machine) pathsOf(spec state.Spec) []string {
	store, _ := m.Store.Path(cluster.StoreKey(spec.Images.Node)) // Only a key with files can fail.
	paths := append([]string{store, spec.OSImage}, spec.Preload...)
	paths = slices.AppendSeq(paths, maps.Values(spec.OSImages))
	for _, image := range []string{spec.Images.Kubeadm, spec.Images.PreviousKubeadm} {
		container, _ := m.Store.Path(kubeadm.ContainerKey(image))
		paths = append(paths, container)
	}
	// By reflection, so that a new image cannot be forgotten here.
	for _, image := range reflect.ValueOf(spec.Images).Fields() {
		paths = append(paths, image.String())
	}
	return paths
}

// usedBy says which labs need an entry. It is empty if none does.
func usedBy(users []user, entry cache.Entry) string {
	if entry.Stage != cache.Complete {
		return ""
	}
	var labs []string
	for _, u := range users {
		if u.whyUnknown != "" {
			labs = append(labs, fmt.Sprintf("perhaps the lab %q, which %s", u.name, u.whyUnknown))
		} else if slices.ContainsFunc(u.paths, func(path string) bool { return within(path, entry.Path) }) {
			labs = append(labs, fmt.Sprintf("the lab %q", u.name))
		}
	}
	return strings.Join(labs, "; ")
}

// within compares files, not names, since links can lead to one cache by several paths.
func within(path, dir string) bool {
	wanted, err := os.Stat(dir)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, wanted) {
			return true
		}
	}
	return false
}
