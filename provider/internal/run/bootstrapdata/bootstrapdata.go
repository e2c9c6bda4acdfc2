// Package bootstrapdata reads a bootstrap provider's Secret, so that the machine
// controller and the callback server agree on what an image can use.
package bootstrapdata

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/ignition"
)

// The keys of the Secret, by Cluster API's contract, and the formats that images are given.
const (
	valueKey    = "value"
	formatKey   = "format"
	cloudConfig = "cloud-config"
	forIgnition = "ignition"
)

// ErrTooLarge is the error for data that exceed wire.MaxBootstrapSize.
var ErrTooLarge = errors.New("has data of more than 1 MiB; make them smaller")

// formatName matches what can be repeated in a message. Anything else may be data under the wrong key.
var formatName = regexp.MustCompile(`^[A-Za-z][A-Za-z-]{0,15}$`)

// OS is what a run asks of the OS that gets the data.
type OS struct {
	DataSource wire.DataSource
	// Network names the field that the OS's network comes from. It is empty for DHCP.
	Network string
}

const machineNetwork = "the machine's network"

// OSOf returns what a machine asks of the OS on a host.
func OSOf(machine *infrav1.Beskar7Machine, host *infrav1.PhysicalHost) OS {
	os := OS{DataSource: machine.Spec.DataSource}
	switch {
	case host.Spec.NetworkDataSecretRef != "":
		os.Network = "the host's networkDataSecretRef"
	case machine.Spec.Network != nil:
		os.Network = machineNetwork
	case machine.Spec.StaticIP != "":
		os.Network = "the machine's staticIP"
	}
	return os
}

// checkIgnition refuses a config that the OS would not find, or that would leave it without its network.
func (os OS) checkIgnition(config []byte) error {
	switch {
	case os.DataSource == wire.NoCloud:
		return errors.New("has data for Ignition, which does not read NoCloud; remove the machine's dataSource")
	case os.Network == machineNetwork:
		return errors.New("has data for Ignition, whose OS would ignore the machine's network; remove that, and set up the network in the Ignition config")
	// The other two are for the inspector as well, which may not do without them.
	case os.Network != "" && !ignition.SetsUpNetwork(config):
		return fmt.Errorf("has data for Ignition, whose OS would ignore %s; remove that, or give the Ignition config "+
			"the same settings, in /etc/systemd/network or /etc/NetworkManager/system-connections", os.Network)
	}
	return nil
}

// From returns the data in a Secret, if that OS can use them. Its error
// follows the Secret's name in a sentence, and repeats none of the data.
func From(secret *corev1.Secret, os OS) ([]byte, error) {
	data, found := secret.Data[valueKey]
	format := strings.TrimSpace(string(secret.Data[formatKey]))
	switch {
	case !found:
		return nil, fmt.Errorf("has no key %q, only %.200s; put the data under that key", valueKey, fmt.Sprint(slices.Sorted(maps.Keys(secret.Data))))
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("has an empty key %q; put the data there", valueKey)
	case len(data) > wire.MaxBootstrapSize:
		return nil, ErrTooLarge
	// The content counts too, since a Secret that was made by hand may name no format.
	case ignition.Version(data) != "" || strings.EqualFold(format, forIgnition):
		if err := ignition.Check(data); err != nil {
			return nil, fmt.Errorf("has data of format ignition, but %w; correct them", err)
		}
		if err := os.checkIgnition(data); err != nil {
			return nil, err
		}
		return data, nil
	case format == "" || strings.EqualFold(format, cloudConfig):
		return data, nil
	case !formatName.MatchString(format):
		format = "unknown"
	}
	return nil, fmt.Errorf("has data of format %s, which the image would ignore; have the bootstrap provider make data for cloud-init or Ignition", format)
}

// IsIgnition reports whether a Secret holds an Ignition config.
func IsIgnition(secret *corev1.Secret) bool { return ignition.Version(secret.Data[valueKey]) != "" }
