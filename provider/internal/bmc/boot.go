package bmc

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/redfish"
)

type bootOverride struct {
	Enabled redfish.BootSourceOverrideEnabled `json:"BootSourceOverrideEnabled"`
	Target  redfish.BootSourceOverrideTarget  `json:"BootSourceOverrideTarget,omitempty"`
	Mode    redfish.BootSourceOverrideMode    `json:"BootSourceOverrideMode,omitempty"`
}

// SetNetworkBoot makes the next boot a network boot. It writes nothing if that
// is already so.
func (c *Client) SetNetworkBoot(ctx context.Context) error {
	system, err := c.system(ctx)
	if err != nil {
		return err
	}
	once := redfish.OnceBootSourceOverrideEnabled
	if system.Boot.Enabled == once && system.Boot.Target == redfish.PxeBootSourceOverrideTarget {
		return nil
	}
	return c.setOverride(ctx, system, once, []redfish.BootSourceOverrideTarget{redfish.PxeBootSourceOverrideTarget})
}

// ClearBootOverride returns the server to its own boot order.
//
// The standard way is target None, which not every BMC takes. The disk is the
// next choice, since it is also right on a BMC that ignores "Disabled". The
// last is to leave the target as it is.
func (c *Client) ClearBootOverride(ctx context.Context) error {
	system, err := c.system(ctx)
	if err != nil {
		return err
	}
	targets := []redfish.BootSourceOverrideTarget{redfish.NoneBootSourceOverrideTarget, redfish.HddBootSourceOverrideTarget}
	if allowed := system.Boot.AllowedTargets; len(allowed) > 0 {
		targets = slices.DeleteFunc(targets, func(t redfish.BootSourceOverrideTarget) bool { return !slices.Contains(allowed, t) })
	}
	return c.setOverride(ctx, system, redfish.DisabledBootSourceOverrideEnabled, append(targets, ""))
}

// setOverride tries the forms of an override until the BMC takes one. Some
// refuse the boot mode and some insist on it; some take the override only on
// the system's settings object.
func (c *Client) setOverride(ctx context.Context, system *computerSystem,
	enabled redfish.BootSourceOverrideEnabled, targets []redfish.BootSourceOverrideTarget,
) error {
	uris := []string{c.systemPath}
	if settings := system.Settings.SettingsObject.URI; settings != "" {
		uris = append(uris, settings)
	}
	modes := slices.Compact([]redfish.BootSourceOverrideMode{"", system.Boot.Mode})

	var first error
	for _, uri := range uris {
		etag := system.etag
		if uri != c.systemPath {
			var err error
			if etag, err = c.get(ctx, uri, &struct{}{}); err != nil {
				return err
			}
		}
		for _, mode := range modes {
			for _, target := range targets {
				err := c.patch(ctx, uri, etag, map[string]bootOverride{"Boot": {enabled, target, mode}})
				if !Declined(err) {
					return err
				}
				if first == nil {
					first = err
				}
			}
		}
	}
	return first
}

// patch sends a PATCH with the ETag that was just read. Some BMCs refuse their
// own tag, so it goes on to a fresh one, that tag's strong form, and none.
func (c *Client) patch(ctx context.Context, uri, etag string, payload any) error {
	send := func(etag string) error {
		headers := map[string]string{}
		if etag != "" {
			headers["If-Match"] = etag
		}
		_, _, err := c.request(http.MethodPatch, uri, payload, headers)
		return err
	}
	if err := send(etag); !hasStatus(err, http.StatusPreconditionFailed) {
		return err
	}
	etag, err := c.get(ctx, uri, &struct{}{})
	if err != nil {
		return err
	}
	for _, etag := range slices.Compact([]string{etag, strings.TrimPrefix(etag, "W/"), ""}) {
		if err = send(etag); !hasStatus(err, http.StatusPreconditionFailed) {
			break
		}
	}
	return err
}
