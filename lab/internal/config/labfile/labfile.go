// Package labfile reads lab.yaml, which describes a lab's servers.
package labfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/vms"
)

const (
	// maxCores is the most that a q35 machine has without an IOMMU.
	maxCores = 255
	// minMemoryMiB is what the slim inspector needs.
	minMemoryMiB = 256
	maxMemoryMiB = 1 << 20
	// maxDiskGiB keeps a disk within the largest file of ext4.
	maxDiskGiB = 16<<10 - 1
	// The labels of each host are copied into the lab's spec, and each archive is opened to be checked.
	maxLabels   = 256
	maxArchives = 256
)

// ErrHostsTwice is wrapped by the error for a number of hosts beside a file that has hosts.
var ErrHostsTwice = errors.New("--hosts cannot go with a file that has hosts")

// File is a lab.yaml that has passed every check.
type File struct {
	Path string
	// Hosts is nil if the file leaves them to the command line.
	Hosts []state.Host
	// Sim is the number of simulated hosts, or zero if the file names none.
	Sim int
	// SimRecordings has the absolute path of what their BMCs replay, by their index.
	SimRecordings map[int]string
	// FullInspector is set if the file asks for it, or has a host that needs it.
	FullInspector bool
	// OSImage is the absolute path of the user's own disk image, if there is one.
	OSImage string
	// OSImages has more of them, by their names.
	OSImages map[string]string
	// Preload holds the absolute paths of container image archives.
	Preload []string
	// ProxyDHCP makes the lab's dnsmasq a proxy, beside a plain DHCP server.
	ProxyDHCP bool
	// DebianOS adds an OS image with unmodified cloud-init.
	DebianOS bool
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
	top := source.Document(data).Map("hosts", "sim", "inspector", "osImage", "osImages", "debianOS", "preload", "dhcp")
	dir := baseDir(name)
	file := File{Path: name, OSImage: path(top.Get("osImage"), dir, checkImage), Preload: preload(top.Get("preload"), dir)}
	file.OSImages = osImages(top.Get("osImages"), dir)
	var items []yamlfile.Map
	file.Hosts, items = hosts(top.Get("hosts"))
	replayed := recordings{dir, map[string]error{}}
	for i, item := range items {
		file.Hosts[i].Recording = replayed.of(item.Get("bmc"))
	}
	file.Sim, file.SimRecordings = sims(top.Get("sim"), replayed)
	file.ProxyDHCP = oneOf(top.Get("dhcp"), "server", "proxy") == "proxy"
	file.DebianOS, _ = top.Get("debianOS").Bool()
	file.FullInspector = fullInspector(top.Get("inspector"), file.Hosts)
	if file.FullInspector {
		for i, item := range items {
			if memory := file.Hosts[i].MemoryMiB; memory < state.FullInspectorMemoryMiB {
				item.Get("memoryMiB").Errorf("memoryMiB cannot be %d in a lab with the full inspector; use at least %d", memory, state.FullInspectorMemoryMiB)
			}
		}
	}
	if err := source.Err(); err != nil {
		return File{}, err
	}
	return file, nil
}

func fullInspector(node yamlfile.Node, hosts []state.Host) bool {
	requested := node.OneOf("inspector", []string{"slim", "full"})
	needsFull := slices.IndexFunc(hosts, state.Host.NeedsFullInspector)
	if requested == "slim" && needsFull >= 0 {
		node.Errorf("the slim inspector knows only BIOS and virtio, and %s has more; write inspector: full, or remove this line", state.HostName(needsFull))
		return false
	}
	return requested == "full" || needsFull >= 0
}

// hosts also returns the item that describes each host of a list.
func hosts(node yamlfile.Node) (all []state.Host, items []yamlfile.Map) {
	if node.IsScalar() {
		count, _ := node.Int(1, network.MaxHosts)
		return state.DefaultHosts(count), nil
	}
	total := 0
	for _, item := range node.List("a host") {
		if item.IsNull() {
			item.Errorf("this item is empty; remove it, or write {} for a default host")
		}
		m := item.Map("count", "cores", "memoryMiB", "firmware", "secureBoot", "bootMethod", "disks", "nics", "bmc", "zone", "labels")
		count := 1
		setInt(&count, m.Get("count"), 1, network.MaxHosts)
		if total <= network.MaxHosts && total+count > network.MaxHosts {
			item.Errorf("this makes %d hosts; a lab has room for %d", total+count, network.MaxHosts)
		}
		total += count
		if len(all) == network.MaxHosts {
			continue
		}
		first := host(m, len(all))
		for len(all) < min(total, network.MaxHosts) {
			h := first
			h.Disks, h.NICs, h.Labels = slices.Clone(h.Disks), slices.Clone(h.NICs), maps.Clone(h.Labels)
			if !m.Get("zone").Present() { // The default depends on the host's place.
				h.Zone = state.DefaultHost(len(all)).Zone
			}
			all, items = append(all, h), append(items, m)
		}
	}
	return all, items
}

func host(m yamlfile.Map, index int) state.Host {
	h := state.DefaultHost(index)
	setInt(&h.Cores, m.Get("cores"), 1, maxCores)
	setInt(&h.MemoryMiB, m.Get("memoryMiB"), minMemoryMiB, maxMemoryMiB, "MiB", "Mi")
	h.Firmware = oneOf(m.Get("firmware"), state.BIOS, state.UEFI)
	setList(&h.Disks, m.Get("disks"), "a disk", "{sizeGiB: 16, bus: nvme}", vms.MaxDisks, disk)
	if sata := sataDisks(h); sata > vms.MaxSATADisks {
		m.Get("disks").Errorf("a host has ports for %d SATA disks, not %d; put the others on another bus", vms.MaxSATADisks, sata)
	}
	setBoot(&h, m)
	setList(&h.NICs, m.Get("nics"), "a NIC", "{model: e1000}", vms.MaxNICs, nic)
	if !slices.ContainsFunc(h.NICs, func(n state.NIC) bool { return !n.Data }) {
		m.Get("nics").Errorf("a host needs a NIC on the provisioning network; add {} to the list")
	}
	if zone := m.Get("zone"); zone.Present() {
		h.Zone = labelValue(zone, zone.Word())
	}
	h.Labels = labels(m.Get("labels"))
	return h
}

func disk(node yamlfile.Node) state.Disk {
	m := node.Map("sizeGiB", "bus")
	size, _ := m.Need("sizeGiB").Int(1, maxDiskGiB, "GiB", "Gi")
	return state.Disk{SizeGiB: size, Bus: oneOf(m.Get("bus"), vms.BusVirtio, vms.BusNVMe, vms.BusSATA)}
}

func nic(node yamlfile.Node) state.NIC {
	if node.IsNull() {
		node.Errorf("this item is empty; remove it, or write {} for a default NIC")
	}
	m := node.Map("model", "network")
	return state.NIC{Model: oneOf(m.Get("model"), vms.ModelVirtio, vms.ModelE1000), Data: oneOf(m.Get("network"), "provisioning", "data") == "data"}
}

// oneOf returns the valid word that the node spells, or else the first one.
func oneOf[T ~string](node yamlfile.Node, valid ...T) T {
	var words []string
	for _, word := range valid {
		words = append(words, string(word))
	}
	return cmp.Or(T(node.OneOf(node.Name(), words)), valid[0])
}

// setList leaves the default in place of a list that is absent.
func setList[T any](field *[]T, node yamlfile.Node, noun, example string, limit int, read func(yamlfile.Node) T) {
	if isWord(node) {
		node.Errorf("%s cannot be %.60q; list each one, like [%s]", node.Name(), node.Raw(), example)
		return
	}
	var all []T
	for i, item := range node.List(noun) {
		if i == limit {
			item.Errorf("a host can have at most %d %s; remove this one and any after it", limit, node.Name())
			break
		}
		if isWord(item) {
			item.Errorf("%s cannot be %.60q alone; write it like %s", noun, item.Raw(), example)
			continue
		}
		all = append(all, read(item))
	}
	if all != nil {
		*field = all
	}
}

// isWord is false for text with a colon, which is a mistyped map.
func isWord(node yamlfile.Node) bool {
	return node.IsScalar() && !strings.Contains(node.Raw(), ":")
}

// setInt leaves the default in place of a number that is absent or wrong.
func setInt(field *int, node yamlfile.Node, low, high int, units ...string) {
	if value, ok := node.Int(low, high, units...); ok {
		*field = value
	}
}

func labels(node yamlfile.Node) map[string]string {
	var all map[string]string
	for i, pair := range node.Pairs() {
		if i == maxLabels {
			pair.Key.Errorf("a host can have at most %d labels; remove this one and any after it", maxLabels)
			break
		}
		key := pair.Key.Raw()
		switch {
		case key == state.HostLabel:
			pair.Key.Errorf("the lab sets the label %s to the host's name; remove it", key)
		case key == infrav1.ZoneLabel:
			pair.Key.Errorf("the lab sets the label %s; use the host's key zone", key)
		case len(validation.IsQualifiedName(key)) > 0:
			pair.Key.Errorf("%.70q cannot name a label; use %s, with an optional prefix such as example.com/", key, labelRule)
		case pair.Value.IsNull():
			pair.Key.Errorf(`the label %q has no value; give it one, or write "" for an empty one`, yamlfile.Excerpt(key))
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
