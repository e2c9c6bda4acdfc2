package invariant

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// disks says what machines have written to one server's own disks. Only what a deploy writes
// counts: an OS may use its other disks, and the mode OSDisk leaves those alone.
type disks struct {
	// host is the PhysicalHost that held the server during the last deploy.
	host string
	// before has the disks' versions from before the present boot, and deploying says
	// that the boot is a machine's.
	before    []int64
	deploying bool
	// written has the indexes of the disks that have not been seen blank since a deploy.
	written map[int]bool
	// wide is set once an erase has begun that may take the data disk too.
	wide bool
}

func (c *Checker) disksOf(server string) *disks {
	if c.disks[server] == nil {
		c.disks[server] = &disks{written: map[int]bool{}}
	}
	return c.disks[server]
}

// noteWrites adds the disks that the present boot's deploy has written so far.
func (c *Checker) noteWrites(server string) *disks {
	d, now := c.disksOf(server), c.rack.DiskVersions(server)
	for i := range min(len(now), len(d.before)) {
		if d.deploying && now[i] != d.before[i] {
			d.written[i] = true
		}
	}
	d.before = now
	return d
}

func (c *Checker) trackDeploy(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.disksOf(server)
	d.deploying, d.host = true, server
	// Another host's claim counts only if the server's own host has none.
	for _, name := range slices.Backward(c.claims.relatedHosts(server)) {
		if host := c.claims.hosts[name]; host.consumer != "" && slices.Contains(host.servers, server) {
			d.host = name
		}
	}
}

// forgetWrites excuses what has been written for a host.
func (c *Checker) forgetWrites(host string) {
	for _, server := range c.serversWrittenFor(host) {
		clear(c.noteWrites(server).written)
	}
}

func (c *Checker) serversWrittenFor(host string) (servers []string) {
	for server, d := range c.disks {
		if d.host == host {
			servers = append(servers, server)
		}
	}
	return servers
}

// isOwed reports whether the provider admits that a host's disks are not erased. A host
// that is said to be clean has no such excuse.
func isOwed(object *infrav1.PhysicalHost) bool {
	var record struct {
		Installs []any `json:"installs"`
	}
	_ = json.Unmarshal([]byte(object.Annotations[infrav1.InstallsAnnotation]), &record) // What cannot be read admits nothing.
	return len(record.Installs) > 0 && !meta.IsStatusConditionTrue(object.Status.Conditions, infrav1.HostCleanedCondition)
}

// checkDisks reads the disks of a host that is free to be claimed.
func (c *Checker) checkDisks(object *infrav1.PhysicalHost) {
	for server, written := range c.dueBlank(object) {
		for _, disk := range written {
			blank := c.rack.IsBlank(server, disk)
			if !blank && !c.isCurrent(server, object) {
				return // The next machine may be writing by now.
			}
			c.mu.Lock()
			delete(c.disks[server].written, disk)
			if !blank {
				c.violate(NothingLeftBehind, server, "%s is free and Available, and disk %d of %s still holds data of its last machine", object.Name, disk, server)
			}
			c.mu.Unlock()
		}
	}
}

// dueBlank returns, by server, the disks that must be blank for this version of a host.
func (c *Checker) dueBlank(object *infrav1.PhysicalHost) map[string][]int {
	if object.Spec.ConsumerRef != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	due := map[string][]int{}
	switch mode := object.CleaningMode(); {
	case mode == infrav1.CleaningDisabled, mode == infrav1.CleaningMetadata:
		c.forgetWrites(object.Name)
	case object.Status.State == infrav1.StateAvailable && !isOwed(object):
		for _, server := range c.serversWrittenFor(object.Name) {
			due[server] = slices.Sorted(maps.Keys(c.noteWrites(server).written))
		}
	}
	return due
}

func (c *Checker) isCurrent(server string, object *infrav1.PhysicalHost) bool {
	hosts, _, complete := c.rack.Current(server, []string{object.Name})
	return complete && slices.ContainsFunc(hosts, func(host *infrav1.PhysicalHost) bool { return host.ResourceVersion == object.ResourceVersion })
}

// DataDiskAdded says that a server has a new data disk.
func (c *Checker) DataDiskAdded(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disksOf(server).wide = false
}

// Overwritten reports a server's data disk that has changed, unless its host's mode has asked for that.
func (c *Checker) Overwritten(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.disksOf(server).wide {
		c.violate(ForeignDataKept, server, "the data disk of %s has been written to", server)
	}
}
