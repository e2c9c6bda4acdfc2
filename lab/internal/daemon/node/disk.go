package node

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A node's disk is an overlay on the system that all nodes share. These directories are
// plain ones beside it, since overlays and their mounts are made in them.
const (
	containerdDir = "/var/lib/containerd"
	kubeletDir    = "/var/lib/kubelet"
	// layersDir has a directory for each layer of the images that come with the system.
	layersDir = containerdDir + "/io.containerd.snapshotter.v1.overlayfs/snapshots"
	seedDir   = "/var/lib/cloud/seed/nocloud"
)

func (n *Node) root() string { return filepath.Join(n.Dir, "root") }

func (n *Node) plain(dir string) string { return filepath.Join(n.Dir, "plain", dir) }

// Install replaces the disk's content by a system, which stays unchanged, and the files of
// cloud-init's NoCloud source. It waits for the last boot to end.
func (n *Node) Install(system string, metaData, userData []byte) error {
	n.disk.Lock()
	defer n.disk.Unlock()
	upper, work := filepath.Join(n.Dir, "upper"), filepath.Join(n.Dir, "work")
	err := n.wipe()
	for _, dir := range []string{n.root(), upper, work, n.plain(kubeletDir), n.plain(layersDir)} {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	if err != nil {
		return err
	}
	// A lab does not outlive its machine's power, so nothing needs to reach the real disk.
	options := "volatile,lowerdir=" + system + ",upperdir=" + upper + ",workdir=" + work
	if err := unix.Mount("overlay", n.root(), "overlay", 0, options); err != nil {
		return fmt.Errorf("mounting an overlay on %s: %w", n.root(), err)
	}
	n.system = system
	// containerd gets its own records, and shares the layers.
	records := exec.Command("sh", "-ec", `tar -C "$1" -c --exclude='./*/snapshots/*' . | tar -C "$2" -x`, "sh", system+containerdDir, n.plain(containerdDir))
	if output, err := records.CombinedOutput(); err != nil {
		return fmt.Errorf("copying containerd's records: %w: %s", err, output)
	}
	seed := n.root() + seedDir
	return errors.Join(os.MkdirAll(seed, 0o700),
		os.WriteFile(filepath.Join(seed, "meta-data"), metaData, 0o600), os.WriteFile(filepath.Join(seed, "user-data"), userData, 0o600))
}

// volumes returns podman's options for what is not in the overlay.
func (n *Node) volumes() ([]string, error) {
	volumes := []string{"--volume=" + n.plain(containerdDir) + ":" + containerdDir + ":dev,suid", "--volume=" + n.plain(kubeletDir) + ":" + kubeletDir}
	layers, err := os.ReadDir(n.system + layersDir)
	for _, layer := range layers {
		dir := filepath.Join(layersDir, layer.Name())
		volumes = append(volumes, "--volume="+n.system+dir+":"+dir+":ro")
	}
	return volumes, err
}

// Wipe removes the system and all that it has written. It waits for the last boot to end.
func (n *Node) Wipe() error {
	n.disk.Lock()
	defer n.disk.Unlock()
	return n.wipe()
}

func (n *Node) wipe() error {
	if n.system != "" {
		if err := unix.Unmount(n.root(), unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", n.root(), err)
		}
		n.system = ""
	}
	return os.RemoveAll(n.Dir)
}
