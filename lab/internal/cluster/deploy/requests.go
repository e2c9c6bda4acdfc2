package deploy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// HostSetting is a field of a PhysicalHost's spec, as a merge patch with room for its value.
type HostSetting string

// The settings that erase and inspect a free host.
const (
	CleaningMode      HostSetting = `{"spec": {"cleaning": {"mode": %s}}}`
	CleaningRequest   HostSetting = `{"spec": {"cleaning": {"request": %s}}}`
	InspectionRequest HostSetting = `{"spec": {"inspection": {"request": %s}}}`
)

// BootMethod is how a host gets the inspector.
const BootMethod HostSetting = `{"spec": {"bootMethod": %s}}`

// Reboot is only for removing a RebootRequest.
const Reboot HostSetting = `{"spec": {"reboot": %s}}`

// RebootRequest asks for a reboot of a provisioned host.
func RebootRequest(mode infrav1.RebootMode) HostSetting {
	return HostSetting(`{"spec": {"reboot": {"mode": "` + mode + `", "request": %s}}}`)
}

// NewRequest returns a value that no host has seen.
func NewRequest() string { return time.Now().UTC().Format(time.RFC3339Nano) }

// SetOnHost gives a setting a value, or removes it if that is empty.
func (t Target) SetOnHost(ctx context.Context, host string, setting HostSetting, value string) error {
	text := "null"
	if value != "" {
		text = toJSON(value)
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, string(setting), text))
	return t.Client.Patch(ctx, &infrav1.PhysicalHost{ObjectMeta: named(host)}, patch)
}
