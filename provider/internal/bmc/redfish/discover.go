package redfish

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"
)

const (
	serviceRoot = "/redfish/v1"
	systemsPath = serviceRoot + "/Systems"

	maxMembers = 64
	// maxListedSystems bounds the systems that a message names.
	maxListedSystems = 8
)

var addressPath = regexp.MustCompile(`(?i)^(.*?)/+redfish(?:/v1(?:/+systems/+(.+)|/.*)?)?$`)

// splitPath returns what the path of an address has before the service root,
// and the system that it picks.
func splitPath(path string) (prefix, systemID string) {
	path = strings.TrimRight(path, "/")
	if parts := addressPath.FindStringSubmatch(path); parts != nil {
		return parts[1], parts[2]
	}
	return path, ""
}

func (c *Client) readRoot(ctx context.Context, into any) error {
	_, err := c.get(ctx, common.DefaultServiceRoot, into)
	if hasStatus(err, http.StatusNotFound) {
		_, err = c.get(ctx, serviceRoot, into)
	}
	return err
}

// findSystem returns the system that the address picks, or else the only one.
// Among several it does not guess, since the wrong guess would power off
// somebody else's server.
func (c *Client) findSystem(ctx context.Context) (string, error) {
	var root struct{ Systems link }
	if err := c.readRoot(ctx, &root); err != nil {
		return "", err
	}
	systems, err := c.members(ctx, cmp.Or(root.Systems, systemsPath))
	if err != nil {
		return "", err
	}
	matching := slices.DeleteFunc(slices.Clone(systems), func(path string) bool {
		_, id := splitPath(path)
		return c.systemID != "" && !strings.EqualFold(id, c.systemID)
	})
	switch origin := c.transport.origin; {
	case len(matching) == 1:
		return matching[0], nil
	case len(systems) == 0:
		return "", queryFailed("The BMC at %s lists no ComputerSystem. Check the address and the rights of the account", origin)
	case c.systemID != "":
		return "", queryFailed("The BMC at %s has no system %s. End the address in the path of one that it has: %s",
			origin, shorten(c.systemID), c.list(systems))
	default:
		return "", queryFailed("The BMC at %s manages %d systems. Add the path of one to the address, such as: %s",
			origin, len(systems), c.list(systems))
	}
}

func (c *Client) list(systems []string) string {
	slices.Sort(systems)
	var listed []string
	for _, path := range systems[:min(len(systems), maxListedSystems)] {
		listed = append(listed, c.transport.sanitizePath(path))
	}
	return strings.Join(listed, ", ")
}
