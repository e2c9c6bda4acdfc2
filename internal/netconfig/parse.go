package netconfig

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// ErrNotVersion2 is the error of Parse for data of another kind, which an OS may yet understand.
var ErrNotVersion2 = errors.New("the network data are not network-config version 2")

// ignored are the keys that can be left out without changing who can be reached.
var ignored = []string{"renderer", "optional", "wakeonlan", "critical"}

// parsed is an interface with what its type has no field for.
type parsed[T any] struct {
	Known    T              `yaml:",inline"`
	Gateway4 netip.Addr     `yaml:"gateway4"`
	Gateway6 netip.Addr     `yaml:"gateway6"`
	Other    map[string]any `yaml:",inline"`
}

type document struct {
	Network   *document                   `yaml:"network"`
	Version   int                         `yaml:"version"`
	Ethernets map[string]parsed[Ethernet] `yaml:"ethernets"`
	Bonds     map[string]parsed[Bond]     `yaml:"bonds"`
	VLANs     map[string]parsed[VLAN]     `yaml:"vlans"`
	Other     map[string]any              `yaml:",inline"`
}

// Parse reads network-config, version 2, with or without the key "network" around it. It turns
// gateway4 and gateway6 into routes, and gives an ethernet that has no match its ID as the name
// to match. What a Config cannot hold is no error, and is listed in Unsupported.
func Parse(data []byte) (Config, error) {
	if len(data) > wire.MaxNetworkDataSize {
		return Config{}, fmt.Errorf("the network data are larger than %d KiB", wire.MaxNetworkDataSize>>10)
	}
	var doc document
	var tree map[string]any
	if yaml.Unmarshal(data, &tree) != nil {
		return Config{}, fmt.Errorf("%w, nor any YAML mapping", ErrNotVersion2)
	}
	err := yaml.Unmarshal(data, &doc)
	if doc.Network != nil {
		doc = *doc.Network
		tree, _ = tree["network"].(map[string]any)
	}
	switch {
	case fmt.Sprint(tree["version"]) != strconv.Itoa(version):
		return Config{}, ErrNotVersion2
	case err != nil:
		return Config{}, malformed(err)
	}

	var c Config
	c.leaveOut("", doc.Other)
	c.Ethernets = section(&c, "ethernets", doc.Ethernets, func(e *Ethernet) *Interface { return &e.Interface })
	c.Bonds = section(&c, "bonds", doc.Bonds, func(b *Bond) *Interface { return &b.Interface })
	c.VLANs = section(&c, "vlans", doc.VLANs, func(v *VLAN) *Interface { return &v.Interface })
	for id, ethernet := range c.Ethernets {
		if ethernet.Match.MACAddress = strings.ToLower(ethernet.Match.MACAddress); child(tree, "ethernets", id, "match") == nil {
			ethernet.Match.Name = id
		}
		c.Ethernets[id] = ethernet
	}
	c.leaveOutNested(tree)
	slices.Sort(c.Unsupported)
	return c, c.checkReferences()
}

// routeError quotes nothing of the route.
type routeError struct{ error }

var lineNumber = regexp.MustCompile(`^yaml: unmarshal errors:\s+(line \d+):`)

// malformed keeps only the place of a parser's error, which may quote the data. They come from a
// Secret, and the error ends up in a status.
func malformed(err error) error {
	const advice = "check them with netplan"
	if errors.As(err, new(routeError)) {
		return fmt.Errorf("the network data are malformed: %w", err)
	}
	if match := lineNumber.FindStringSubmatch(err.Error()); match != nil {
		return fmt.Errorf("the network data are malformed in %s; %s", match[1], advice)
	}
	return errors.New("the network data are malformed, perhaps by an address without its prefix length; " + advice)
}

func section[T any](c *Config, name string, entries map[string]parsed[T], common func(*T) *Interface) map[string]T {
	if len(entries) == 0 {
		return nil
	}
	result := map[string]T{}
	for id, entry := range entries {
		c.leaveOut(name+"."+id+".", entry.Other)
		for _, gateway := range []netip.Addr{entry.Gateway4, entry.Gateway6} {
			if gateway.IsValid() {
				common(&entry.Known).AddRoute(Route{To: Everywhere(gateway), Via: gateway})
			}
		}
		result[id] = entry.Known
	}
	return result
}

// leaveOut notes the keys of a mapping, but for those that are known.
func (c *Config) leaveOut(path string, mapping map[string]any, known ...string) {
	for key := range mapping {
		if !slices.Contains(ignored, key) && !slices.Contains(known, key) {
			c.Unsupported = append(c.Unsupported, path+key)
		}
	}
}

// leaveOutNested notes the unknown keys of bond parameters and of routes.
func (c *Config) leaveOutNested(tree map[string]any) {
	for _, name := range []string{"ethernets", "bonds", "vlans"} {
		for id := range child(tree, name) {
			path, entry := name+"."+id, child(tree, name, id)
			c.leaveOut(path+".parameters.", child(entry, "parameters"), "mode", "lacp-rate", "transmit-hash-policy", "mii-monitor-interval")
			routes, _ := entry["routes"].([]any)
			for _, route := range routes {
				keys, _ := route.(map[string]any)
				c.leaveOut(path+".routes.", keys, "to", "via", "metric", "on-link")
			}
		}
	}
}

func child(tree map[string]any, path ...string) map[string]any {
	for _, key := range path {
		tree, _ = tree[key].(map[string]any)
	}
	return tree
}

func (c Config) checkReferences() error {
	for _, id := range sorted(c.Bonds) {
		if len(c.Bonds[id].Interfaces) == 0 {
			return fmt.Errorf("the bond %q has no interfaces", id)
		}
		for _, member := range c.Bonds[id].Interfaces {
			if _, ok := c.Ethernets[member]; !ok {
				return fmt.Errorf("the bond %q has the interface %q, which is not among the ethernets", id, member)
			}
		}
	}
	for _, id := range sorted(c.VLANs) {
		link := c.VLANs[id].Link
		_, ethernet := c.Ethernets[link]
		if _, bond := c.Bonds[link]; !ethernet && !bond {
			return fmt.Errorf("the VLAN %q has the link %q, which is neither an ethernet nor a bond", id, link)
		}
	}
	return nil
}

func sorted[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// UnmarshalYAML also takes "default", and an address with no prefix length, as the destination.
func (r *Route) UnmarshalYAML(node *yaml.Node) error {
	var text routeText
	if err := node.Decode(&text); err != nil {
		return err
	}
	*r = Route{Metric: text.Metric, OnLink: text.OnLink}
	if err := r.Via.UnmarshalText([]byte(text.Via)); err != nil {
		return routeError{fmt.Errorf("line %d: a route's via is no IP address", node.Line)}
	}
	if host, err := netip.ParseAddr(text.To); err == nil {
		r.To = netip.PrefixFrom(host, host.BitLen())
	} else if text.To == "default" {
		r.To = Everywhere(r.Via)
	} else {
		r.To, _ = netip.ParsePrefix(text.To) // It is checked below.
	}
	if !r.To.IsValid() {
		return routeError{fmt.Errorf(`line %d: a route's to must be a prefix, or "default" with a via`, node.Line)}
	}
	return nil
}

// UnmarshalYAML reads a number of milliseconds, or a time with its unit.
func (m *Milliseconds) UnmarshalYAML(node *yaml.Node) error {
	if duration, err := time.ParseDuration(node.Value); err == nil {
		*m = Milliseconds(duration.Milliseconds())
		return nil
	}
	return node.Decode((*int)(m))
}
