// Package bootstrapdata reads a bootstrap provider's Secret, so that the machine
// controller and the callback server agree on what an image can use.
package bootstrapdata

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// The keys of the Secret, by Cluster API's contract, and the one format that images are given.
const (
	valueKey    = "value"
	formatKey   = "format"
	cloudConfig = "cloud-config"
)

// ErrTooLarge is the error for data that exceed wire.MaxBootstrapSize.
var ErrTooLarge = errors.New("has data of more than 1 MiB; make them smaller")

// formatName matches what can be repeated in a message. Anything else may be data under the wrong key.
var formatName = regexp.MustCompile(`^[A-Za-z][A-Za-z-]{0,15}$`)

// From returns the data in a Secret. Its error follows the Secret's name in a
// sentence, and repeats none of the data.
func From(secret *corev1.Secret) ([]byte, error) {
	data, found := secret.Data[valueKey]
	format := strings.TrimSpace(string(secret.Data[formatKey]))
	switch {
	case !found:
		return nil, fmt.Errorf("has no key %q, only %.200s; put the data under that key", valueKey, fmt.Sprint(slices.Sorted(maps.Keys(secret.Data))))
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("has an empty key %q; put the data there", valueKey)
	case len(data) > wire.MaxBootstrapSize:
		return nil, ErrTooLarge
	case isIgnition(data):
		format = "ignition"
	case format == "" || strings.EqualFold(format, cloudConfig):
		return data, nil
	case !formatName.MatchString(format):
		format = "unknown"
	}
	return nil, fmt.Errorf("has data of format %s, which the image would ignore; have the bootstrap provider make data for cloud-init", format)
}

// isIgnition goes by the content, since a Secret that was made by hand may name no format.
func isIgnition(data []byte) bool {
	var config struct {
		Ignition struct{ Version string }
	}
	return json.Unmarshal(data, &config) == nil && config.Ignition.Version != ""
}
