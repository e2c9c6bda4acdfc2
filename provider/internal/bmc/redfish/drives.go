package redfish

import (
	"context"
	"net/http"
	"slices"
)

// maxManagers bounds the managers that are searched for a system's drives.
const maxManagers = 4

// errSharedManager is an *Error, for a command that meets it although its check did not.
var errSharedManager error = queryFailed("The BMC has virtual media only on a manager of several servers. Use PXE")

// manager is a Manager resource: the BMC itself.
type manager struct {
	VirtualMedia link
	Links        struct {
		ManagerForServers []link
		Oem               struct {
			Dell struct{ DellAttributes []link }
		}
	}
	Oem struct{ Hpe, Hp iLOManager }
}

func (c *Client) currentDrives(ctx context.Context) ([]*drive, error) {
	system, err := c.system(ctx)
	if err != nil {
		return nil, err
	}
	drives, _, err := c.drives(ctx, system)
	return drives, err
}

// drives returns the virtual CD drives of the system, or else those of its managers, where
// older BMCs have them. licensed is false if a manager shows that it would refuse to use them.
func (c *Client) drives(ctx context.Context, system *computerSystem) (drives []*drive, licensed bool, err error) {
	if drives, err = c.drivesIn(ctx, system.VirtualMedia); err != nil {
		return nil, false, err
	}
	managers, err := c.managers(ctx, system)
	if len(drives) > 0 && isIgnorable(err) {
		err = nil
	}
	for _, m := range managers {
		if len(drives) > 0 || err != nil {
			break
		}
		if drives, err = c.drivesIn(ctx, m.VirtualMedia); len(drives) > 0 && len(m.Links.ManagerForServers) > 1 {
			return nil, false, errSharedManager
		}
	}
	return drives, !slices.ContainsFunc(managers, manager.lacksLicence), err
}

// managers returns those that the system names, or else the only one that there is.
func (c *Client) managers(ctx context.Context, system *computerSystem) (managers []manager, err error) {
	links := system.Links.ManagedBy
	if len(links) == 0 {
		all, err := c.members(ctx, serviceRoot+"/Managers")
		if len(all) != 1 {
			return nil, ignoreAbsent(err)
		}
		links = []link{link(all[0])}
	}
	for _, uri := range links[:min(len(links), maxManagers)] {
		var m manager
		if _, err := c.get(ctx, string(uri), &m); ignoreAbsent(err) != nil {
			return nil, err
		}
		managers = append(managers, m)
	}
	return managers, nil
}

func (c *Client) drivesIn(ctx context.Context, collection link) (drives []*drive, err error) {
	paths, err := c.members(ctx, collection)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	for _, path := range paths {
		d, err := c.readDrive(ctx, path)
		if err == nil && d.takesCD() {
			drives = append(drives, d)
		} else if ignoreAbsent(err) != nil {
			return nil, err
		}
	}
	return drives, nil
}

func (c *Client) readDrive(ctx context.Context, path string) (d *drive, err error) {
	d = &drive{}
	d.ref, err = c.get(ctx, path, d)
	return d, err
}

// ignoreAbsent drops the error of a link that leads nowhere. Any other failure must not pass
// for a drive that is empty.
func ignoreAbsent(err error) error {
	if hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented) && !responseOf(err).unlicensed {
		return nil
	}
	return err
}
