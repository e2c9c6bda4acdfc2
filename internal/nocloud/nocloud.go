// Package nocloud has the meta-data that a provisioned host gets, from the real inspector
// or from a simulated one.
package nocloud

import (
	"fmt"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// MetaData returns the file meta-data of cloud-init's NoCloud source.
func MetaData(host wire.Params) []byte {
	// Quoted, or YAML would take a host named "007" or "no" for something else. The last
	// two keys are Talos's.
	return fmt.Appendf(nil, "instance-id: %q\nlocal-hostname: %q\nprovider_id: %q\nprovider-id: %[3]q\nhostname: %[2]q\n",
		InstanceID(host), wire.HostName(host.Host), host.ProviderID)
}

// InstanceID names the host to cloud-init.
func InstanceID(host wire.Params) string { return host.Namespace + "." + host.Host }
