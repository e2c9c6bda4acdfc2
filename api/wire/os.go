package wire

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// FeatureOSData is announced by an inspector that obeys Params.DataSource, delivers an Ignition
// config, and asks RouteNetworkData.
const FeatureOSData = "os-data"

// DataSource is the form in which an OS finds its bootstrap data. The names are cloud-init's.
type DataSource string

// The data sources.
const (
	// NoCloud is a volume labelled cidata.
	NoCloud DataSource = "NoCloud"
	// ConfigDrive is OpenStack's volume, labelled config-2.
	ConfigDrive DataSource = "ConfigDrive"
)

// HostName returns the name that a host's OS gets, and with it the Node. That is the host's
// own if it is one DNS label. An OS cuts any other at its first dot, so it is made into one
// label, with a hash that keeps "a.b" apart from "a-b".
func HostName(host string) string {
	const maxLabel = 63
	if len(host) <= maxLabel && !strings.Contains(host, ".") {
		return host
	}
	suffix := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(host)))
	return strings.ReplaceAll(host[:min(len(host), maxLabel-len(suffix))], ".", "-") + suffix
}
