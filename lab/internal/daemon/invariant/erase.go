package invariant

import (
	"slices"
	"time"
)

// checkErase takes the start of an erase of one of a server's disks.
func (c *Checker) checkErase(server string) {
	c.mu.Lock()
	d, names := c.disksOf(server), c.claims.relatedHosts(server)
	d.wide = d.wide || slices.ContainsFunc(names, func(name string) bool { return c.claims.hosts[name].wide })
	// A machine's run may erase what is owed, and a claim by hand may overtake an order.
	allowed := d.deploying || time.Now().Before(c.erasableUntil[server].Add(inFlight)) || c.claims.whyNotErasable(server) == ""
	c.mu.Unlock()
	if !allowed {
		c.confirm(server, names, func(current claims) {
			if reason := current.whyNotErasable(server); reason != "" {
				c.violate(ErasedOnlyWhenDue, server, "%s has begun to erase a disk, and %s", server, reason)
			}
		})
	}
}

// whyNotErasable says why a server must not be erased, or nothing if it may be.
func (c claims) whyNotErasable(server string) string {
	for _, name := range c.relatedHosts(server) {
		if host := c.hosts[name]; host.consumer != "" && slices.Contains(host.servers, server) {
			return host.consumer + " has claimed it"
		}
	}
	if !c.erasable[server] {
		return "it has had neither a release nor a request"
	}
	return ""
}
