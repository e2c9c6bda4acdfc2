// Package labfile reads lab.yaml, which describes a lab's servers.
package labfile

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/state"
	"github.com/beskar7-lab/beskar7/lab/internal/yamlfile"
)

const (
	// maxCores is the most that a q35 machine has without an IOMMU.
	maxCores = 255
	// minMemoryMiB is what the inspector needs.
	minMemoryMiB = 256
	maxMemoryMiB = 1 << 20
	// maxDiskGiB keeps a disk within the largest file of ext4.
	maxDiskGiB = 16<<10 - 1
)

// ErrHostsTwice is wrapped by the error for a number of hosts beside a file that has hosts.
var ErrHostsTwice = errors.New("--hosts cannot go with a file that has hosts")

// File is a lab.yaml that has been checked whole.
type File struct {
	Path string
	// Hosts is nil if the file leaves them to the command line.
	Hosts []state.Host
}

// Load reads a file, once, so that it may be a pipe. An empty path is a file that
// sets nothing. count is the number of hosts on the command line, or zero.
func Load(path string, count int) (File, error) {
	if path == "" {
		return File{}, nil
	}
	data, err := yamlfile.Read(path)
	if err != nil {
		return File{}, err
	}
	file, err := parse(path, data)
	if err == nil && file.Hosts != nil && count != 0 {
		return File{}, fmt.Errorf("%w; drop the flag, or remove hosts from %s", ErrHostsTwice, path)
	}
	return file, err
}

// HostsOr returns the file's hosts or, if it has none, that many default ones.
func (f File) HostsOr(count int) []state.Host {
	if f.Hosts != nil {
		return f.Hosts
	}
	return state.DefaultHosts(count)
}

func parse(name string, data []byte) (File, error) {
	source := yamlfile.New(name)
	top := source.Document(data).Map("hosts")
	file := File{Path: name, Hosts: hosts(top.Get("hosts"))}
	if err := source.Err(); err != nil {
		return File{}, err
	}
	return file, nil
}

func hosts(node yamlfile.Node) []state.Host {
	if node.IsScalar() {
		count, _ := node.Int(1, network.MaxHosts)
		return state.DefaultHosts(count)
	}
	var all []state.Host
	total := 0
	for _, item := range node.List("a host") {
		if item.IsNull() {
			item.Errorf("this item is empty; remove it, or write {} for a default host")
		}
		m := item.Map("count", "cores", "memoryMiB", "disks", "zone", "labels")
		count := 1
		setInt(&count, m.Get("count"), 1, network.MaxHosts)
		if total <= network.MaxHosts && total+count > network.MaxHosts {
			item.Errorf("this makes %d hosts; a lab has room for %d", total+count, network.MaxHosts)
		}
		total += count
		// Each is read anew, since a default depends on the host's place.
		for len(all) < min(total, network.MaxHosts) {
			all = append(all, host(m, len(all)))
		}
	}
	return all
}

func host(m yamlfile.Map, index int) state.Host {
	h := state.DefaultHost(index)
	setInt(&h.Cores, m.Get("cores"), 1, maxCores)
	setInt(&h.MemoryMiB, m.Get("memoryMiB"), minMemoryMiB, maxMemoryMiB, "MiB", "Mi")
	for i, disk := range m.Get("disks").List("a disk") {
		if i > 0 {
			disk.Errorf("a host can have only one disk; remove this one")
			continue
		}
		setInt(&h.Disks[i].SizeGiB, disk.Map("sizeGiB").Need("sizeGiB"), 1, maxDiskGiB, "GiB", "Gi")
	}
	if zone := m.Get("zone"); zone.Present() {
		h.Zone = labelValue(zone, zone.Word())
	}
	h.Labels = labels(m.Get("labels"))
	return h
}

// setInt leaves the default in place of a number that is absent or wrong.
func setInt(field *int, node yamlfile.Node, least, most int, units ...string) {
	if value, ok := node.Int(least, most, units...); ok {
		*field = value
	}
}

func labels(node yamlfile.Node) map[string]string {
	var all map[string]string
	for _, pair := range node.Pairs() {
		key := pair.Key.Raw()
		switch {
		case key == deploy.HostLabel:
			pair.Key.Errorf("the lab sets the label %s to the host's name; remove it", key)
		case key == infrav1.ZoneLabel:
			pair.Key.Errorf("the lab sets the label %s; use the host's key zone", key)
		case len(validation.IsQualifiedName(key)) > 0:
			pair.Key.Errorf("%.70q cannot name a label; use %s, with an optional prefix such as example.com/", key, labelRule)
		case pair.Value.IsNull():
			pair.Key.Errorf(`the label %q has no value; give it one, or write "" for an empty one`, key)
		}
		if all == nil {
			all = map[string]string{}
		}
		all[key] = labelValue(pair.Value, pair.Value.Raw())
	}
	return all
}

const labelRule = "at most 63 letters, digits and inner hyphens, underscores or dots"

func labelValue(node yamlfile.Node, value string) string {
	if len(validation.IsValidLabelValue(value)) > 0 {
		node.Errorf("%.70s cannot be %.70q; use %s", node.Name(), value, labelRule)
	}
	return value
}
