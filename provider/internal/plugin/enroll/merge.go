package enroll

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

type host = infrav1.PhysicalHost

// field is a value that a sheet can set. get returns "" if it is unset.
type field struct {
	name    string
	isLabel bool
	get     func(*host) string
	copy    func(to, from *host)
}

func textField[T ~string](name string, at func(*host) *T) field {
	return field{name: name, get: func(h *host) string { return string(*at(h)) }, copy: func(to, from *host) { *at(to) = *at(from) }}
}

// connectionFields work only together: a Secret allows certain addresses and one bundle.
var connectionFields = []field{
	{
		name: "address",
		get:  func(h *host) string { return strings.TrimRight(h.Spec.RedfishConnection.Address, "/") },
		copy: func(to, from *host) { to.Spec.RedfishConnection.Address = from.Spec.RedfishConnection.Address },
	},
	textField("credentialsSecretRef", func(h *host) *string { return &h.Spec.RedfishConnection.CredentialsSecretRef }),
	{
		// A host cannot have both a bundle and insecureSkipVerify, so they are one setting.
		name: "caBundleSecretRef",
		get: func(h *host) string {
			if h.Spec.RedfishConnection.InsecureSkipVerify {
				return "insecureSkipVerify"
			}
			return h.Spec.RedfishConnection.CABundleSecretRef
		},
		copy: func(to, from *host) {
			connection := &to.Spec.RedfishConnection
			connection.CABundleSecretRef, connection.InsecureSkipVerify = from.Spec.RedfishConnection.CABundleSecretRef, false
		},
	},
}

var specFields = []field{
	{
		name: "bootMACAddress",
		get:  func(h *host) string { return identity.MAC(h.Spec.BootMACAddress) },
		copy: func(to, from *host) { to.Spec.BootMACAddress = from.Spec.BootMACAddress },
	},
	textField("bootMethod", func(h *host) *infrav1.BootMethod { return &h.Spec.BootMethod }),
	textField("bootMode", func(h *host) *infrav1.BootMode { return &h.Spec.BootMode }),
	textField("networkDataSecretRef", func(h *host) *string { return &h.Spec.NetworkDataSecretRef }),
	{
		// Hints describe a disk together, so a mix of the sheet's and an operator's could name a third.
		name: "rootDeviceHints",
		get: func(h *host) string {
			if h.Spec.RootDeviceHints == nil {
				return ""
			}
			text, _ := json.Marshal(h.Spec.RootDeviceHints) // Hints hold only texts, a number and a boolean.
			return string(text)
		},
		copy: func(to, from *host) { to.Spec.RootDeviceHints = from.Spec.RootDeviceHints },
	},
}

func fieldsOf(wanted *host) []field {
	fields := slices.Concat(connectionFields, specFields)
	for _, key := range slices.Sorted(maps.Keys(wanted.Labels)) {
		fields = append(fields, field{
			name: "label " + key, isLabel: true,
			get:  func(h *host) string { return h.Labels[key] },
			copy: func(to, from *host) { metav1.SetMetaDataLabel(&to.ObjectMeta, key, from.Labels[key]) },
		})
	}
	return fields
}

// New returns the host that a row makes, with the record of what was set on it.
func New(wanted *infrav1.PhysicalHost) *infrav1.PhysicalHost {
	made := &host{}
	made.Namespace, made.Name = wanted.Namespace, wanted.Name
	merge(made, wanted, true)
	return made
}

// merge gives a host the wanted values, except those that somebody else has set, changed or
// removed since the last enrolment. It explains each that it keeps, and never removes a value.
func merge(h, wanted *host, overwrite bool) (changed bool, kept []string) {
	var last map[string]string
	if json.Unmarshal([]byte(h.Annotations[infrav1.EnrolledAnnotation]), &last) != nil || last == nil {
		last = map[string]string{}
	}
	ownConnection := slices.ContainsFunc(connectionFields, func(f field) bool {
		have, want := f.get(h), f.get(wanted)
		return want != "" && have != want && have != last[f.name]
	})
	for i, f := range fieldsOf(wanted) {
		have, want := f.get(h), f.get(wanted)
		switch {
		case want == "":
		case have == want:
			last[f.name] = want
		case !overwrite && have != last[f.name]:
			kept = append(kept, fmt.Sprintf("its %s is %q and not %q, because it was changed on the host", f.name, have, want))
		case !overwrite && ownConnection && i < len(connectionFields):
			kept = append(kept, fmt.Sprintf("its %s is %q and not %q, because the rest of its connection was changed on the host", f.name, have, want))
		case !overwrite && !f.isLabel && h.Spec.ConsumerRef != nil:
			kept = append(kept, fmt.Sprintf("its %s is %q and not %q, because the host is claimed", f.name, have, want))
		default:
			f.copy(h, wanted)
			last[f.name], changed = want, true
		}
	}
	if changed {
		record, _ := json.Marshal(last) // A map of texts always can be.
		metav1.SetMetaDataAnnotation(&h.ObjectMeta, infrav1.EnrolledAnnotation, string(record))
	}
	return changed, kept
}
