package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"syscall"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
	"github.com/beskar7-lab/beskar7/internal/cache"
)

// Spec is what the user's command hands to the supervisor: the lab to start,
// and everything that it has built for it.
type Spec struct {
	Name  string
	Owner Owner
	Hosts []Host
	// Sim is how many simulated hosts it has beside them.
	Sim int
	// SimRecordings has the path of what their BMCs replay, by their index.
	SimRecordings map[int]string `json:",omitempty"`
	// Clusters is how many of ClusterNames the lab has.
	Clusters int
	// FullInspector, OSImage, OSImages and Preload are as in a lab file.
	FullInspector bool
	OSImage       string
	OSImages      map[string]string `json:",omitempty"`
	Preload       []string
	// So are ProxyDHCP and DebianOS.
	ProxyDHCP, DebianOS bool
	// Factory and Minimal are as in lab.Config. Minimal stays set when the lab gains the rest.
	Factory bool `json:",omitempty"`
	Minimal bool `json:",omitempty"`
	// OnlyKind ends the start when the bare cluster runs. It is the baseline for timing a start.
	OnlyKind bool `json:",omitempty"`
	// Tools is the directory of the b7lab executable and Cache the owner's image cache.
	Tools, Cache string
	Images       Images
}

// The management clusters. These are also the kubeconfig's contexts.
const (
	Mgmt   = "mgmt"
	Target = "target"
)

// ClusterNames returns the names of the clusters that a lab can have, in order.
func ClusterNames() []string { return []string{Mgmt, Target} }

// Images are paths in the owner's cache.
type Images struct {
	// Node is the root file system of a kind node, and Kubeadm the disk of a
	// workload cluster's. Building them needs root, so the launcher fills them in.
	Node, Kubeadm string
	// Debian is built like them, if the spec asks for it.
	Debian string
	// These are Kubeadm, Kubernetes and DNS for the previous minor version, once someone has asked for that.
	PreviousKubeadm, PreviousKubernetes, PreviousDNS string
	// These are directories of container image archives.
	Kubernetes, DNS, ClusterAPI, KubeadmProviders string
	BootTools                                     string
	// Inspector is a directory with vmlinuz, initrd.img and inspector.iso.
	Inspector string
	Tiny      string
	Firmware  string
	IPXE      string
	// Unsigned is the usual Tiny, in a lab where that is signed for Secure Boot.
	Unsigned string
}

// Owner is the user who started a lab.
type Owner struct {
	UID, GID int
	Groups   []int
}

// Me returns the user of this process.
func Me() (Owner, error) {
	groups, err := os.Getgroups()
	return Owner{UID: os.Getuid(), GID: os.Getgid(), Groups: groups}, err
}

// Give changes the ownership of a file, or of a directory and its content, to the
// owner. It does not follow symbolic links.
func (o Owner) Give(path string) error {
	return filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, o.UID, o.GID)
	})
}

// Credential makes a process run as the owner.
func (o Owner) Credential() *syscall.Credential {
	credential := &syscall.Credential{Uid: uint32(o.UID), Gid: uint32(o.GID)}
	for _, group := range o.Groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	return credential
}

func (p Paths) specFile() string { return p.In("spec.json") }

// SaveSpec stores the spec for the lab's processes, and for its owner to read.
func (p Paths) SaveSpec(spec Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	// Only the owner can enter the directory.
	return atomicfile.WriteFile(p.specFile(), data, 0o644)
}

// AddImages gives the stored spec those images of a copy that it lacks. Other
// processes may have done the same since the copy was loaded, or started another lab.
func (p Paths) AddImages(ctx context.Context, built Spec) error {
	lock, err := os.OpenFile(p.In("spec.lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("the lab has ended meanwhile (%w); start it again", err)
	}
	defer lock.Close()
	if err := cache.AwaitLock(ctx, lock, syscall.LOCK_EX); err != nil {
		return err
	}
	stored, err := p.LoadSpec()
	gained := reflect.ValueOf(built.Images)
	if built.Images = stored.Images; err != nil || !reflect.DeepEqual(built, stored) {
		return errors.Join(errors.New("the lab has been started anew meanwhile; try again"), err)
	}
	for field, path := range reflect.ValueOf(&stored.Images).Elem().Fields() {
		path.SetString(cmp.Or(path.String(), gained.FieldByIndex(field.Index).String()))
	}
	return p.SaveSpec(stored)
}

// LoadSpec reads what SaveSpec stored.
func (p Paths) LoadSpec() (Spec, error) {
	var spec Spec
	data, err := os.ReadFile(p.specFile())
	if err != nil {
		return spec, err
	}
	err = json.Unmarshal(data, &spec)
	return spec, err
}
