package invariant

import (
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// drive is what a BMC's log shows of its virtual CD drive.
type drive struct {
	inserted bool
	// ejectedAt is when the provider's last medium went.
	ejectedAt time.Time
}

// isOwedEject takes a write, and reports whether it takes out a medium that the provider has
// inserted. That one write is allowed whatever has become of the claim.
func (c *Checker) isOwedEject(write journal.Event) bool {
	was := c.drives[write.Host]
	insert, eject := strings.Contains(write.Text, "/VirtualMedia.InsertMedia "), strings.Contains(write.Text, "/VirtualMedia.EjectMedia ")
	// The log has no bodies, so a PATCH is taken for whichever of the two would change the drive.
	if write.Value == http.MethodPatch && strings.Contains(write.Text, "/VirtualMedia/") {
		insert, eject = !was.inserted, was.inserted
	}
	switch accepted := write.Status/100 == 2; {
	case insert && accepted:
		c.drives[write.Host] = drive{inserted: true}
	case eject && accepted && was.inserted:
		c.drives[write.Host] = drive{ejectedAt: write.Time}
	}
	// An eject is sent again if the BMC still shows the medium.
	return eject && (was.inserted || write.Time.Before(was.ejectedAt.Add(inFlight)))
}

// checkDrive looks into the drive of a host that has just stopped admitting to a medium.
func (c *Checker) checkDrive(object *infrav1.PhysicalHost) {
	owes := metav1.HasAnnotation(object.ObjectMeta, infrav1.MediumAnnotation)
	c.mu.Lock()
	uid, owed := c.owesEject[object.Name]
	if c.owesEject[object.Name] = object.UID; !owes {
		delete(c.owesEject, object.Name)
	}
	server := c.claims.leadsTo(c.claims.hosts[object.Name])
	c.mu.Unlock()
	// If the host has changed again, the medium may be the next run's.
	if owed && !owes && uid == object.UID && c.rack.HasMedium(server) && c.isCurrent(server, object) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.violate(NothingLeftBehind, server, "%s owes no eject, and %s still holds its medium", object.Name, server)
	}
}
