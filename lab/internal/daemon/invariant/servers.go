package invariant

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// inFlight is how long a write may still arrive after its claim has stopped allowing writes.
const inFlight = 5 * time.Second

// claims says which servers may be written to. It goes by where the lab knows an
// address to lead, and never by the identities that the provider has noted.
type claims struct {
	// hosts has every PhysicalHost, claimed or not.
	hosts map[string]claim
	// idle has the machines whose servers need no write, and forced those whose
	// release sends none.
	idle, forced map[string]bool
	// swapped pairs the servers whose BMCs answer at each other's address.
	swapped map[string]string
	// released has the servers that have been released, and not claimed or started since.
	released map[string]bool
	// erasable has those that have had a release, not by force, or a cleaning request, and no claim since.
	erasable map[string]bool
}

type claim struct {
	// address names the server to which the host's address belongs.
	address  string
	consumer string
	uid      types.UID
	// servers has the one that was claimed. It has more where the lab cannot tell
	// which one the provider meant, or where the host was pinned again.
	servers []string
	forced  bool

	// job is set while a free host is due for a run that somebody has asked for. That covers
	// its servers as a claim would.
	job bool
	// request is its cleaning request, and wide says that its mode takes all disks.
	request string
	wide    bool
	// reboot is its request for one. It counts if it has changed during this claim.
	reboot       string
	rebootCounts bool
}

func newClaims() claims {
	return claims{
		hosts: map[string]claim{}, idle: map[string]bool{}, forced: map[string]bool{}, swapped: map[string]string{},
		released: map[string]bool{}, erasable: map[string]bool{},
	}
}

func (c claims) clone() claims {
	return claims{maps.Clone(c.hosts), maps.Clone(c.idle), maps.Clone(c.forced), maps.Clone(c.swapped), maps.Clone(c.released), maps.Clone(c.erasable)}
}

func (c claims) leadsTo(host claim) string {
	if other, swapped := c.swapped[host.address]; swapped {
		return other
	}
	return host.address
}

func (c claims) takeHost(object *infrav1.PhysicalHost, address string) {
	was, known := c.hosts[object.Name]
	mode := object.CleaningMode()
	now := claim{address: address, request: object.CleaningRequest(), wide: mode == infrav1.CleaningFull || mode == infrav1.CleaningMetadata}
	if ref := object.Spec.ConsumerRef; ref != nil {
		now.consumer, now.uid = ref.Name, ref.UID
	}
	// The provider's last look at the BMC may be older than a swap.
	addressed := []string{address, c.leadsTo(now)}
	switch {
	case was.consumer != "" && now.consumer == "":
		c.setErasable(was.servers, !was.forced)
	case was.consumer == "" && now.consumer != "":
		c.setErasable(addressed, false)
	}
	if known && now.request != was.request {
		c.setErasable(addressed, true)
	}
	now.job = now.consumer == "" && metav1.HasAnnotation(object.ObjectMeta, infrav1.JobAnnotation) &&
		(was.job || object.InspectionRequest() != "" || slices.ContainsFunc(addressed, func(server string) bool { return c.erasable[server] }))

	same := was.consumer == now.consumer && was.uid == now.uid && was.job == now.job
	now.reboot = object.RebootRequest()
	now.rebootCounts = known && same && now.reboot != "" && (was.rebootCounts || now.reboot != was.reboot)
	if same {
		now.servers, now.forced = was.servers, was.forced
	} else {
		for _, server := range was.servers {
			c.released[server] = !was.forced
		}
		if now.job {
			// The erase after a release is of the server that was claimed.
			now.servers = was.servers
		}
	}
	if (now.consumer != "" || now.job) && (now.servers == nil || metav1.HasAnnotation(object.ObjectMeta, infrav1.RepinAnnotation)) {
		now.servers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(now.servers, addressed))))
		now.forced = c.forced[now.consumer]
		delete(c.released, c.leadsTo(now))
	}
	c.hosts[object.Name] = now
}

func (c claims) setErasable(servers []string, erasable bool) {
	for _, server := range servers {
		c.erasable[server] = erasable
	}
}

func (c claims) takeMachine(object *infrav1.Beskar7Machine, gone bool) {
	if gone {
		delete(c.idle, object.Name)
		delete(c.forced, object.Name)
		return
	}
	c.idle[object.Name] = object.Spec.ProviderID != "" && !Releasing(object) &&
		!metav1.HasAnnotation(object.ObjectMeta, infrav1.BootOverridePendingAnnotation)
	c.forced[object.Name] = strings.TrimSpace(object.Annotations[infrav1.ForceReleaseAnnotation]) == "true"
	for name, host := range c.hosts {
		if host.consumer == object.Name {
			host.forced = c.forced[object.Name]
			c.hosts[name] = host
		}
	}
}

// whyForbidden says why no claim allows a write to a server, or nothing if one does.
func (c claims) whyForbidden(server string) string {
	var claimed, reached bool
	var otherHost string
	for name, host := range c.hosts {
		own, leads := slices.Contains(host.servers, server), c.leadsTo(host) == server
		switch {
		case own && c.idle[host.consumer]:
			return "its machine " + host.consumer + " is provisioned and is not being deleted"
		case own:
			claimed, reached = true, reached || leads
		case leads && host.consumer != "":
			otherHost = max(otherHost, name)
		}
	}
	switch {
	case otherHost != "" && !reached:
		return "the address of " + otherHost + " leads to it, but " + c.hosts[otherHost].consumer + " has claimed another server"
	case !claimed:
		return "no machine has claimed it"
	}
	return ""
}

// relatedHosts returns the hosts that claim a server, or whose address leads to it.
func (c claims) relatedHosts(server string) []string {
	names := []string{server}
	for name, host := range c.hosts {
		if name != server && (c.leadsTo(host) == server || slices.Contains(host.servers, server)) {
			names = append(names, name)
		}
	}
	return names
}

// beforeChange notes the servers of a host for which writes, or an erase, have been allowed until now.
func (c *Checker) beforeChange(host claim) {
	for _, server := range host.servers {
		if c.claims.whyForbidden(server) == "" {
			c.busyUntil[server] = time.Now()
		}
		if c.claims.whyNotErasable(server) == "" {
			c.erasableUntil[server] = time.Now()
		}
	}
}

func (c *Checker) trackMachine(object *infrav1.Beskar7Machine, gone bool) {
	for _, host := range c.claims.hosts {
		if host.consumer == object.Name {
			c.beforeChange(host)
		}
	}
	c.claims.takeMachine(object, gone)
}

// Swap says that the BMCs of two servers answer at each other's address, or no longer do.
func (c *Checker) Swap(a, b string, swapped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.beforeChange(claim{servers: []string{a, b}})
	if swapped {
		c.claims.swapped[a], c.claims.swapped[b] = b, a
	} else {
		delete(c.claims.swapped, a)
		delete(c.claims.swapped, b)
	}
}

func (c *Checker) trackPower(event journal.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteWrites(event.Host).deploying = false
	if event.Value == journal.Off {
		c.offSince[event.Host] = time.Now()
		return
	}
	// An OS that restarts is still the one that was released.
	if event.Value == journal.On {
		delete(c.claims.released, event.Host)
	}
	delete(c.offSince, event.Host)
}

func isReset(event journal.Event) bool {
	return event.Kind == journal.BMC && event.Value == http.MethodPost && strings.Contains(event.Text, "/ComputerSystem.Reset")
}

// Write takes a request to a BMC that the provider may have sent. One that is
// refused counts too.
func (c *Checker) Write(event journal.Event) {
	if event.Value == http.MethodGet || event.Value == http.MethodHead || strings.Contains(event.Text, "/Sessions") {
		return
	}
	c.mu.Lock()
	reason, names := c.whyWriteForbidden(event, c.claims), c.claims.relatedHosts(event.Host)
	owed := c.isOwedEject(event)
	c.mu.Unlock()
	if reason == "" || owed {
		return
	}
	c.confirm(event.Host, names, func(current claims) {
		if reason := c.whyWriteForbidden(event, current); reason != "" {
			c.violate(ClaimedServerOnly, event.Host, "the BMC of %s got a %s, and %s", event.Host, event.Value, reason)
		}
	})
}

// confirm calls check, under the lock, with the claims as the cluster has them by now. It
// does not if the cluster cannot say.
func (c *Checker) confirm(server string, names []string, check func(current claims)) {
	hosts, machines, complete := c.rack.Current(server, names)
	if !complete {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.claims.clone()
	for _, machine := range machines {
		current.takeMachine(machine, false)
	}
	for _, host := range hosts {
		current.takeHost(host, c.rack.ServerAt(host.Spec.RedfishConnection.Address))
	}
	check(current)
}

func (c *Checker) whyWriteForbidden(write journal.Event, claims claims) string {
	offSince, off := c.offSince[write.Host]
	switch {
	case write.Time.Before(c.busyUntil[write.Host].Add(inFlight)), c.dueReboot(write.Host, claims) != "":
		return ""
	// A release may still owe a power-off, and the clearing of the boot override.
	case claims.released[write.Host] && (!isReset(write) || !off || write.Time.Before(offSince.Add(inFlight))):
		return ""
	}
	return claims.whyForbidden(write.Host)
}
