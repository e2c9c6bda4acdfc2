package invariant

import (
	"slices"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// dueReboot returns the request that allows one reset of a server, or "". The caller holds the lock.
func (c *Checker) dueReboot(server string, claims claims) string {
	for _, host := range claims.hosts {
		if host.rebootCounts && host.reboot != c.rebootedFor[server] && claims.leadsTo(host) == server && slices.Contains(host.servers, server) {
			return host.reboot
		}
	}
	return ""
}

// isAskedFor reports whether a request allows a reset. One that the BMC accepts uses the request up.
func (c *Checker) isAskedFor(reset journal.Event) (allowed bool) {
	take := func(claims claims) {
		request := c.dueReboot(reset.Host, claims)
		if allowed = request != ""; allowed && reset.Status/100 == 2 {
			c.rebootedFor[reset.Host], c.busyUntil[reset.Host] = request, time.Now()
		}
	}
	c.mu.Lock()
	take(c.claims)
	names := c.claims.relatedHosts(reset.Host)
	c.mu.Unlock()
	if !allowed && len(c.provisionedMachines(reset.Host)) > 0 {
		c.confirm(reset.Host, names, take)
	}
	return allowed
}
