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

// From returns the data in a Secret, for a machine with that data source. Its error
// follows the Secret's name in a sentence, and repeats none of the data.
func From(secret *corev1.Secret, source wire.DataSource) ([]byte, error) {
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
		if source == wire.NoCloud {
			return nil, errors.New("has data for Ignition, which does not read NoCloud; remove the machine's dataSource")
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
