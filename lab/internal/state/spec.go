package state

import (
	"encoding/json"
	"os"
)

// Spec is what the user's command hands to the supervisor: the lab to start,
// and everything that it has built for it.
type Spec struct {
	Name  string
	Owner Owner
	Hosts []Host
	// Tools is the folder of the b7lab executable and Cache the owner's image cache.
	Tools, Cache string
	Images       Images
}

// Images are paths in the owner's cache.
type Images struct {
	// Node is the root file system of a kind node. Building it needs root, so it
	// is the one image that the launcher fills in.
	Node string
	// Containers is a folder of image archives for the kind node.
	Containers string
	// Inspector is a folder with vmlinuz and initrd.img.
	Inspector string
	Tiny      string
	Firmware  string
	IPXE      string
}

func (p Paths) specFile() string { return p.In("spec.json") }

// SaveSpec stores the spec for the lab's processes, and for its owner to read.
func (p Paths) SaveSpec(spec Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.specFile(), data, 0o600); err != nil {
		return err
	}
	return spec.Owner.Give(p.specFile())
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
