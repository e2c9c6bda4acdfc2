package invariant

import (
	"net/http"
	"strings"
	"time"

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
