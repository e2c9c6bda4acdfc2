package fakebmc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	disabled   = "Disabled"
	once       = "Once"
	continuous = "Continuous"
	noTarget   = "None"
)

func (o Override) source() string {
	if o.Enabled == disabled || o.Target == noTarget {
		return BootDisk
	}
	return o.Target
}

func (b *BMC) nextOverride() Override { return *cmp.Or(b.pending, &b.override) }

func (b *BMC) overrideModes() []string {
	if b.has(NoOnce) {
		return []string{disabled, continuous}
	}
	return []string{disabled, once, continuous}
}

func (b *BMC) hasSettings() bool {
	return b.has(SettingsOnly, UnusedSettings, DeferredOverride, StaleSettings)
}

func (b *BMC) bootProperty(override Override) object {
	return object{
		"BootSourceOverrideEnabled":                         override.Enabled,
		"BootSourceOverrideEnabled@Redfish.AllowableValues": b.overrideModes(),
		"BootSourceOverrideTarget":                          override.Target,
		"BootSourceOverrideTarget@Redfish.AllowableValues":  b.bootTargets(),
		"BootSourceOverrideMode":                            b.bootMode,
	}
}

// etag returns the strong tag of the system or of its settings object.
func (b *BMC) etag(path string) string { return fmt.Sprintf(`"%d-%d"`, len(path), b.version) }

func (b *BMC) checkETag(r *http.Request) *errorResponse {
	var wanted string
	switch {
	case b.has(NeedsETag, ETagInBody, StrongETagOnly):
		wanted = b.etag(r.URL.Path)
	case b.has(WildcardETagOnly):
		wanted = "*"
	case !b.has(RefusesETag):
		return nil
	}
	switch r.Header.Get("If-Match") {
	case wanted:
		return nil
	case "":
		return &errorResponse{http.StatusPreconditionRequired, "PreconditionRequired"}
	}
	return &errorResponse{http.StatusPreconditionFailed, "PreconditionFailed"}
}

// patchOverride serves the system and its settings object.
func (b *BMC) patchOverride(r *http.Request) (change func(), rejected *errorResponse) {
	if rejected := b.checkETag(r); rejected != nil {
		return nil, rejected
	}
	var patch struct {
		Boot struct {
			Override
			Mode string `json:"BootSourceOverrideMode"`
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		return nil, &errorResponse{http.StatusBadRequest, "MalformedJSON"}
	}
	asked, onSettings := patch.Boot, r.URL.Path == settingsPath
	next := Override{Enabled: cmp.Or(asked.Enabled, b.override.Enabled), Target: cmp.Or(asked.Target, b.override.Target)}
	switch {
	case b.has(LockedInPOST) && b.on && time.Since(b.switchedAt) < 3*b.config.Lag:
		return nil, &errorResponse{http.StatusBadRequest, "UnableToModifyDuringSystemPOST"}
	case b.has(SettingsOnly) && !onSettings, b.has(UnusedSettings) && onSettings, b.has(RefusesMode) && asked.Mode != "":
		return nil, &errorResponse{http.StatusBadRequest, "PropertyNotWritable"}
	case b.has(NeedsMode) && asked.Mode == "", b.has(AlwaysContinuous) && asked.Target == "":
		return nil, &errorResponse{http.StatusBadRequest, "PropertyMissing"}
	case b.has(RefusesNone) && asked.Target == noTarget, b.has(DisablesWithoutTarget) && asked.Enabled == disabled && asked.Target != "":
		return nil, &errorResponse{http.StatusBadRequest, "PropertyValueConflict"}
	case b.has(AlwaysContinuous) && asked.Target == noTarget:
		return nil, &errorResponse{http.StatusInternalServerError, "InternalError"}
	case !slices.Contains(b.overrideModes(), next.Enabled), !slices.Contains(b.bootTargets(), next.Target):
		return nil, &errorResponse{http.StatusBadRequest, "PropertyValueNotInList"}
	case b.has(CDNeedsMedium) && (asked.Target == BootMedium || asked.Target == usbCD) && b.media.image == "":
		return nil, &errorResponse{http.StatusInternalServerError, "InternalError"}
	case b.has(SilentlyNeedsMode) && asked.Mode == "":
		return func() {}, nil
	}
	if b.has(AlwaysContinuous) {
		next.Enabled = continuous
	}
	resetsSecureBoot := b.has(ModeResetsSecureBoot) && asked.Mode != ""
	if b.has(ForgetsMode) {
		asked.Mode = cmp.Or(asked.Mode, "Legacy")
	}
	return func() {
		b.bootMode = cmp.Or(asked.Mode, b.bootMode)
		b.media.secureBoot = b.media.secureBoot && !resetsSecureBoot
		if onSettings || b.has(DeferredOverride) {
			b.pending = &next
		} else {
			b.override = next
		}
	}, nil
}
