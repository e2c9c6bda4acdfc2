package bootscript

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Settings returns what a run of a machine on a host begins with, by field. The CRDs
// refuse an edit of these only once a status shows the run, which is after the server
// may have fetched its script. So the boot route records them with the nonce's use.
func Settings(host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) map[string]string {
	spec := machine.Spec
	// Both hold only texts, numbers and booleans.
	hints, _ := json.Marshal(osdisk.For(host, spec.TargetDisk).Hints)
	requirements, _ := json.Marshal(cmp.Or(spec.HardwareRequirements, &infrav1.HardwareRequirements{}))
	return map[string]string{
		"inspectionImageURL":   spec.InspectionImageURL,
		"targetImageURL":       spec.TargetImageURL,
		"targetImageDigest":    cmp.Or(spec.TargetImageDigest, machine.Status.TargetImageDigest),
		"targetDisk":           spec.TargetDisk,
		"staticIP":             spec.StaticIP,
		"hardwareRequirements": string(requirements),
		"rootDeviceHints":      string(hints),
	}
}

// Changed names the fields that no longer say what they said when this boot's script was served.
func Changed(credentials *token.Credentials, host *infrav1.PhysicalHost, machine *infrav1.Beskar7Machine) []string {
	then, now := credentials.Served(), Settings(host, machine)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(then)), func(field string) bool { return then[field] == now[field] })
}
