package redfish

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/redfish"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// drive is a VirtualMedia resource. gofish's type keeps its actions private, and always
// sends Inserted and WriteProtected, which Supermicro refuses.
type drive struct {
	ID               string `json:"Id"`
	MediaTypes       []string
	Image, ImageName string
	ConnectedVia     string
	// Inserted is null on some BMCs, which show only the image.
	Inserted any
	Actions  struct {
		Insert struct{ Target string } `json:"#VirtualMedia.InsertMedia"`
		Eject  struct{ Target string } `json:"#VirtualMedia.EjectMedia"`
	}

	ref *resourceRef
}

var cdName = regexp.MustCompile(`(?i)^\s*(CD|DVD)`)

// takesCD goes by the ID on AMI's BMCs, which list no media types.
func (d *drive) takesCD() bool {
	return slices.ContainsFunc(d.MediaTypes, cdName.MatchString) || len(d.MediaTypes) == 0 && cdName.MatchString(d.ID)
}

// names returns what the BMC calls the medium. AMI's calls an absent one "None".
func (d *drive) names() []string {
	return slices.DeleteFunc([]string{d.Image, d.ImageName}, func(name string) bool {
		return strings.TrimSpace(name) == "" || strings.EqualFold(name, "None")
	})
}

// holdsMedium believes Inserted, because some BMCs keep the name after an eject.
func (d *drive) holdsMedium() bool {
	if inserted, known := d.Inserted.(bool); known {
		return inserted
	}
	return len(d.names()) > 0
}

// holds does not go by a name that may be left from the medium before. An Image that names no ISO may be just the directory.
func (d *drive) holds(file string) bool {
	names := d.names()
	if strings.HasSuffix(strings.ToLower(d.Image), ".iso") {
		names = []string{d.Image}
	}
	return file != "" && !d.fromConsole() && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, file) })
}

func (d *drive) isUnnamed() bool { return len(d.names()) == 0 && !d.fromConsole() }

// fromConsole reports whether a person has attached the medium through the BMC's console.
func (d *drive) fromConsole() bool {
	return strings.EqualFold(d.ConnectedVia, string(redfish.AppletConnectedVia))
}

// usable leaves out the drives with no insert action, which on OpenBMC serve only the
// console. If none has one, as on Lenovo's XCC, they take a PATCH.
func usable(drives []*drive) []*drive {
	withAction := slices.DeleteFunc(slices.Clone(drives), func(d *drive) bool { return d.Actions.Insert.Target == "" })
	if len(withAction) == 0 {
		return drives
	}
	return withAction
}

// driveRequest is a write that changes a drive.
type driveRequest struct {
	method, uri string
	body        map[string]any
	// timeout replaces requestTimeout, unless it is zero.
	timeout time.Duration
	// name and remedy are for the message if it has no effect.
	name, remedy string
}

// insertRequests returns the ways to insert a medium, the best first. Each parameter
// beside the image is refused by some BMC, and demanded by another.
func (d *drive) insertRequests(url string) (requests []driveRequest) {
	type parameters = map[string]any
	scheme, _, _ := strings.Cut(url, ":")
	var (
		protocol = parameters{"TransferProtocolType": strings.ToUpper(scheme)}
		stream   = parameters{"TransferMethod": "Stream"}
		inserted = parameters{"Inserted": true, "WriteProtected": true}
		// The manager asks for no login, but NVIDIA's BMCs want one.
		login = parameters{"UserName": "none", "Password": "none"}
	)
	method, uri := http.MethodPost, d.Actions.Insert.Target
	variants := [][]parameters{nil, {protocol}, {protocol, stream}, {login}, {protocol, stream, login}, {inserted}, {protocol, stream, login, inserted}}
	if uri == "" {
		method, uri, variants = http.MethodPatch, d.ref.uri, [][]parameters{{inserted}, nil}
	}
	for _, variant := range variants {
		body := parameters{"Image": url}
		for _, more := range variant {
			maps.Copy(body, more)
		}
		requests = append(requests, driveRequest{method, uri, body, insertTimeout, "an insert", checkFetch})
	}
	return requests
}

// ejectRequest has a body even for the action, because iLO refuses one without.
func (d *drive) ejectRequest() driveRequest {
	request := driveRequest{method: http.MethodPost, uri: d.Actions.Eject.Target, body: map[string]any{}, name: "an eject", remedy: "Check the BMC's log"}
	if request.uri == "" {
		request.method, request.uri, request.body = http.MethodPatch, d.ref.uri, map[string]any{"Image": nil, "Inserted": false}
	}
	return request
}

// mediaTarget prefers UsbCd, because on Supermicro's servers that list it, Cd is a physical drive.
func mediaTarget(boot bootProperty) redfish.BootSourceOverrideTarget {
	if len(boot.AllowedTargets) > 0 && allows(boot.AllowedTargets, usbCD) {
		return usbCD
	}
	return cd
}

// The attributes with which iDRAC boots once from its virtual drive.
const (
	dellFirstDevice = "ServerBoot.1.FirstBootDevice"
	dellBootOnce    = "ServerBoot.1.BootOnce"
)

// preferVirtualDrive is for iDRAC, whose older firmware takes Cd for a physical drive. Newer
// firmware needs only the standard override, so a BMC that rejects the attributes is no failure.
func (c *Client) preferVirtualDrive(ctx context.Context, system *computerSystem) error {
	managers, err := c.managers(ctx, system)
	for _, m := range managers {
		for _, uri := range m.Links.Oem.Dell.DellAttributes {
			if err == nil && strings.HasSuffix(string(uri), "/iDRAC.Embedded.1") {
				_, err = c.write(ctx, http.MethodPatch, string(uri), &resourceRef{uri: string(uri)},
					map[string]any{"Attributes": map[string]string{dellFirstDevice: "VCD-DVD", dellBootOnce: "Enabled"}})
			}
		}
	}
	if isInvalidRequest(err) || isForbidden(err) {
		return nil
	}
	return err
}

// iLOManager is where iLO names its licence. It lists its drives whatever that is.
type iLOManager struct {
	License struct{ LicenseString string }
}

var iLOStandard = regexp.MustCompile(`^iLO( \d)? Standard$`)

func (m manager) lacksLicence() bool {
	return iLOStandard.MatchString(m.Oem.Hpe.License.LicenseString) || iLOStandard.MatchString(m.Oem.Hp.License.LicenseString)
}

// withoutMediaKey hides the key in a medium's address, which BMCs repeat in their errors.
func withoutMediaKey(text string) string {
	return wire.MediaKeyPattern.ReplaceAllString(text, "[withheld]")
}
