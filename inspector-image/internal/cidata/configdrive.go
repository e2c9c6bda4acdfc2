package cidata

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/ignition"
	"github.com/beskar7-lab/beskar7/internal/netconfig"
	"github.com/beskar7-lab/beskar7/internal/nocloud"
)

// ConfigDriveLabel is how cloud-init and Ignition find a config drive.
const ConfigDriveLabel = "config-2"

// A config drive's owner is stored behind the install's ID, so that a scan need not read
// either kind of file system. Installed disks depend on this format.
const (
	ownerStart  = 640
	ownerPrefix = "owner:"
)

// environmentFile gives the units of an Ignition config what a template gives cloud-init.
const environmentFile = "/etc/beskar7/environment"

var providerIDForm = regexp.MustCompile(`^b7://[!-~]+$`)

// ConfigDriveOwner returns the provider ID in a config drive that Volume made, and "" for any other.
func ConfigDriveOwner(volume io.ReaderAt) string {
	return providerIDForm.FindString(readField(volume, ownerStart, listStart, ownerPrefix))
}

func configDrive(host wire.Params, userData, networkConfig []byte, sectorSize int) (volume []byte, err error) {
	name := wire.HostName(host.Host)
	if ignition.Version(userData) != "" {
		environment := fmt.Sprintf("BESKAR7_PROVIDER_ID=%s\nBESKAR7_HOSTNAME=%s\n", host.ProviderID, name)
		userData, err = ignition.Wrap(userData, ignition.File{Path: environmentFile, Content: environment}, ignition.File{Path: "/etc/hostname", Content: name + "\n"})
		if err != nil {
			return nil, wire.CauseBootstrapData.Wrap(fmt.Errorf("the bootstrap data are unusable: %w", err))
		}
		defer clear(userData)
	}
	// Maps of strings can always be marshalled. Templates that were made for Metal3 use "name" and "local_hostname".
	metaData, _ := json.Marshal(map[string]string{
		"uuid": nocloud.InstanceID(host), "hostname": name, "name": name, "local_hostname": name, "provider_id": host.ProviderID,
	})
	// Older versions of Afterburn fail without EC2's file.
	ec2, _ := json.Marshal(map[string]string{"instance-id": nocloud.InstanceID(host), "hostname": name})
	files := []file{{"openstack/latest/meta_data.json", metaData}, {"openstack/latest/user_data", userData}, {"ec2/latest/meta-data.json", ec2}}
	if len(networkConfig) > 0 {
		data, err := netconfig.ToOpenStack(networkConfig)
		if err != nil {
			return nil, wire.CauseConfiguration.Wrap(fmt.Errorf("the network settings cannot go on a config drive: %w", err))
		}
		files = append(files, file{"openstack/latest/network_data.json", data})
	}
	// Afterburn, of Flatcar and Fedora CoreOS, mounts only ISO 9660. Linux cannot mount that from larger sectors than its blocks.
	if sectorSize <= isoBlockSize {
		volume, err = formatISO(ConfigDriveLabel, files)
	} else {
		volume, err = formatFAT(ConfigDriveLabel, sectorSize, files)
	}
	if err != nil {
		return nil, err
	}
	copy(volume[ownerStart:listStart], ownerPrefix+host.ProviderID)
	return volume, nil
}
