package redfish

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	// insertTimeout replaces requestTimeout, because some BMCs download the whole medium before they answer.
	insertTimeout = 5 * time.Minute
	// mediaLag is how long a BMC may take to show an insert or an eject.
	mediaLag = time.Minute
)

// Ejection says which media may be ejected.
type Ejection struct {
	// File is the name of the host's own medium.
	File string
	// Unnamed counts a medium whose name the BMC does not show as the host's own, if no other can be that.
	Unnamed bool
	// Foreign allows any medium.
	Foreign bool
}

func (e Ejection) covers(d *drive, drives []*drive) bool {
	return d.holdsMedium() && (e.Foreign || d.holds(e.File) || e.Unnamed && d == soleUnnamed(drives, e.File))
}

// soleUnnamed returns the drive whose medium has no name and is the only one that can be file, or nil.
func soleUnnamed(drives []*drive, file string) *drive {
	possible := slices.DeleteFunc(slices.Clone(drives), func(d *drive) bool { return !d.holdsMedium() || !d.holds(file) && !d.isUnnamed() })
	if len(possible) != 1 || !possible[0].isUnnamed() {
		return nil
	}
	return possible[0]
}

// EjectMedia empties the CD drives whose media may be ejected, and reports whether there
// were any. It writes nothing to the others, and returns once the BMC shows the change.
func (c *Client) EjectMedia(ctx context.Context, which Ejection) (ejected bool, err error) {
	drives, err := c.currentDrives(ctx)
	if errors.Is(err, errSharedManager) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for _, d := range drives {
		if !which.covers(d, drives) {
			continue
		}
		if err := c.eject(ctx, d); err != nil {
			return ejected, err
		}
		ejected, c.ejected = true, true
	}
	return ejected, nil
}

func (c *Client) eject(ctx context.Context, d *drive) error {
	empty := func(now *drive) bool { return !now.holdsMedium() }
	err := retryWhileBusy(ctx, func() (bool, error) {
		err := c.changeDrive(ctx, d, d.ejectRequest(), empty)
		return responseOf(err).busy, err
	})
	// Some BMCs reject the eject of a medium that has just gone.
	if isRejected(err) {
		if now, readErr := c.readDrive(ctx, d.ref.uri); readErr == nil && empty(now) {
			return nil
		}
	}
	return err
}

// InsertMedium has the BMC mount the ISO at url in its first empty CD drive that takes it.
// No error repeats the key in url.
func (c *Client) InsertMedium(ctx context.Context, url string) error {
	err := retryWhileBusy(ctx, func() (bool, error) {
		err := c.insert(ctx, url)
		return c.isPassing(err), err
	})
	if failure, ok := errors.AsType[*Error](err); ok && failure.unlicensed {
		problem := c.unlicensed()
		return (&Error{Reason: problem.Reason, Message: problem.Message}).withBMCText(failure.bmcText)
	}
	return err
}

// isPassing reports whether the same insert may work in a moment. iDRAC answers 500 just after an eject.
func (c *Client) isPassing(err error) bool {
	return responseOf(err).busy || c.ejected && hasStatus(err, http.StatusInternalServerError)
}

func (c *Client) insert(ctx context.Context, url string) error {
	drives, err := c.currentDrives(ctx)
	if err != nil {
		return err
	}
	var failure *Error
	for _, d := range slices.DeleteFunc(usable(drives), (*drive).holdsMedium) {
		for _, request := range d.insertRequests(url) {
			err := c.changeDrive(ctx, d, request, (*drive).holdsMedium)
			if !isRejected(err) || c.isPassing(err) || hadNoEffect(err) || responseOf(err).unlicensed {
				return err
			}
			// A complaint about a parameter says less than whatever the BMC says once it has them all.
			if failure == nil || failure.aboutParameter && !responseOf(err).aboutParameter {
				failure, _ = errors.AsType[*Error](err)
			}
			if hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed) {
				break
			}
		}
	}
	if failure == nil {
		return queryFailed("The BMC at %s has no empty CD drive. Check its virtual media", c.transport.origin)
	}
	return queryFailed("The BMC at %s refused to insert the medium (HTTP %d). %s", c.transport.origin, failure.status, checkFetch).withBMCText(failure.bmcText)
}

const checkFetch = "Check that it can reach the manager, and that it accepts the manager's certificate or can use spec.virtualMedia.transport: HTTP"

// changeDrive sends a request, and waits until the drive shows its effect.
func (c *Client) changeDrive(ctx context.Context, d *drive, request driveRequest, changed func(*drive) bool) error {
	c.transport.writeTimeout = request.timeout
	t, err := c.write(ctx, request.method, request.uri, d.ref, request.body)
	c.transport.writeTimeout = 0
	if err != nil {
		return err
	}
	shows := func() (bool, error) {
		now, err := c.readDrive(ctx, d.ref.uri)
		return err == nil && changed(now), err
	}
	running, err := c.awaitTask(ctx, t, shows)
	if err != nil {
		return err
	}
	limit := mediaLag
	if running {
		limit = max(limit, request.timeout)
	}
	if done, err := poll(ctx, limit, shows); done || err != nil {
		return err
	}
	return noEffect("The BMC at %s accepted %s, but its drive does not show it. %s", c.transport.origin, request.name, request.remedy)
}

// SetMediaBoot makes the next boot one from the virtual CD drive, on the terms of SetNetworkBoot.
// Insert the medium first: some BMCs have no such device until then.
//
// lasting means that the override outlives that boot, so that a restart would boot the medium again.
func (c *Client) SetMediaBoot(ctx context.Context) (lasting bool, err error) {
	if err := c.changeBoot(ctx, func(current *bootState) error {
		return c.setInspectorBoot(ctx, current, mediaTarget(current.system.Boot))
	}); err != nil {
		return false, err
	}
	after, err := c.bootState(ctx)
	if err != nil {
		return false, err
	}
	lasting = after.system.Boot.keepsBootingInspector() || after.pending.keepsBootingInspector() || c.cache.unconfirmed.keepsBootingInspector()
	return lasting, c.preferVirtualDrive(ctx, after.system)
}

// mediaProblem says what keeps the BMC from mounting the host's medium.
func (c *Client) mediaProblem(ctx context.Context, system *computerSystem, plan BootPlan) (BootProblem, error) {
	if plan.OverHTTP && !c.transport.grant.AllowsInsecureMedia() {
		return BootProblem{Reason: infrav1.CredentialsNotAuthorizedReason, Message: fmt.Sprintf(
			`The BMC at %s may not fetch its medium, which holds the run's token, over HTTP: annotation %s of the credentials Secret must be exactly "true". `+
				"Set it, or use HTTPS", c.transport.origin, infrav1.BMCInsecureMediaAnnotation)}, nil
	}
	drives, problem, err := c.usableDrives(ctx, system)
	if len(drives) == 0 {
		return problem, err
	}
	// The firmware might start another drive's medium in place of ours.
	foreign := slices.DeleteFunc(slices.Clone(drives), func(d *drive) bool { return !d.holdsMedium() || d.holds(plan.MediumFile) })
	if len(foreign) == 0 {
		return BootProblem{}, nil
	}
	return BootProblem{
		Reason: infrav1.VirtualMediaInUseReason, Unnamed: len(foreign) == 1 && foreign[0] == soleUnnamed(drives, plan.MediumFile),
		// The medium's address is left out, since it may hold a password.
		Message: fmt.Sprintf("The drive %s of the BMC at %s holds a medium that is not this host's. Eject it, or give the host the annotation %s=true",
			c.transport.sanitizePath(foreign[0].ref.uri), c.transport.origin, infrav1.AllowEjectAnnotation),
	}, nil
}

// usableDrives returns the system's CD drives, or else why it has none that can be used.
func (c *Client) usableDrives(ctx context.Context, system *computerSystem) (_ []*drive, problem BootProblem, _ error) {
	drives, licensed, err := c.drives(ctx, system)
	switch {
	case responseOf(err).unlicensed, err == nil && !licensed:
		return nil, c.unlicensed(), nil
	case errors.Is(err, errSharedManager):
		return nil, c.unavailable("has virtual media only on a manager of several servers, and does not say which of them would see the medium. Use PXE"), nil
	case err != nil:
		return nil, problem, err
	case len(drives) == 0:
		return nil, c.unavailable("shows no virtual CD or DVD drive. Turn virtual media on in the BMC, which may need a licence, or use PXE"), nil
	}
	return drives, problem, nil
}

func (c *Client) unlicensed() BootProblem {
	return c.unavailable("has no licence for virtual media. Install one, or use PXE")
}

func (c *Client) unavailable(why string) BootProblem {
	return BootProblem{Reason: infrav1.VirtualMediaUnavailableReason, Message: "The BMC at " + c.transport.origin + " " + why}
}
