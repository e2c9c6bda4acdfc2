package sheet

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
)

// setter puts a cell that is not empty on a host. Its error follows the cell in a sentence.
type setter func(host *infrav1.PhysicalHost, cell string) error

type column struct {
	title   string
	aliases []string
	set     setter
}

var (
	nameColumn    = &column{"Name", nil, setName}
	addressColumn = &column{"BMC Address", []string{"BMC IP", "BMC IP Address", "BMC URL"}, setAddress}

	columns = []*column{
		nameColumn,
		addressColumn,
		{"Boot MAC", []string{"Boot MAC Address"}, setMAC},
		{"Zone", nil, label(infrav1.ZoneLabel)},
		{"Labels", nil, setLabels},
		{"Boot Method", nil, func(host *infrav1.PhysicalHost, cell string) error {
			return oneOf(&host.Spec.BootMethod, cell, infrav1.BootMethodPXE, infrav1.BootMethodVirtualMedia)
		}},
		{"Boot Mode", nil, func(host *infrav1.PhysicalHost, cell string) error {
			return oneOf(&host.Spec.BootMode, cell, infrav1.BootModeUEFI, infrav1.BootModeLegacy)
		}},
		{"Network Data Secret", []string{"networkDataSecretRef"}, setNetworkData},
		hint("Disk Serial", "serialNumber", text(func(h *wire.DiskHints) *string { return &h.SerialNumber })),
		hint("Disk WWN", "wwn", text(func(h *wire.DiskHints) *string { return &h.WWN })),
		hint("Disk WWN With Extension", "wwnWithExtension", text(func(h *wire.DiskHints) *string { return &h.WWNWithExtension })),
		hint("Disk WWN Vendor Extension", "wwnVendorExtension", text(func(h *wire.DiskHints) *string { return &h.WWNVendorExtension })),
		hint("Disk HCTL", "hctl", text(func(h *wire.DiskHints) *string { return &h.HCTL })),
		hint("Disk Model", "model", text(func(h *wire.DiskHints) *string { return &h.Model })),
		hint("Disk Vendor", "vendor", text(func(h *wire.DiskHints) *string { return &h.Vendor })),
		hint("Disk Device", "deviceName", setDevice),
		hint("Disk Min GiB", "minSizeGigabytes", setMinSize),
		hint("Disk Rotational", "rotational", setRotational),
	}
)

func setName(host *infrav1.PhysicalHost, cell string) error {
	name := strings.ToLower(cell)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return errors.New("cannot name a host; use letters, digits, and inner hyphens or dots")
	}
	host.Name = name
	if why := run.NameTooLong(host); why != "" {
		return errors.New("is too long; a host " + why)
	}
	return nil
}

func setAddress(host *infrav1.PhysicalHost, cell string) (err error) {
	host.Spec.RedfishConnection.Address, err = Address(cell)
	return err
}

func setMAC(host *infrav1.PhysicalHost, cell string) error {
	mac := cell
	switch len(cell) {
	case len("525400123456"):
		mac = cell[:4] + "." + cell[4:8] + "." + cell[8:]
	case len("5254-0012-3456"):
		mac = strings.ReplaceAll(cell, "-", ".")
	case len("52.54.00.12.34.56"):
		mac = strings.NewReplacer(".", ":", " ", ":").Replace(cell)
	}
	if host.Spec.BootMACAddress = identity.MAC(mac); host.Spec.BootMACAddress == "" {
		return errors.New("is not the MAC of an interface; write it as 52:54:00:12:34:56")
	}
	return nil
}

const labelRule = "at most 63 letters, digits and inner hyphens, underscores or dots"

func label(key string) setter {
	return func(host *infrav1.PhysicalHost, value string) error {
		if len(validation.IsValidLabelValue(value)) > 0 {
			return errors.New("cannot be a label's value; use " + labelRule)
		}
		if other, set := host.Labels[key]; set && other != value {
			return fmt.Errorf("gives the label %s a second value; remove one", key)
		}
		metav1.SetMetaDataLabel(&host.ObjectMeta, key, value)
		return nil
	}
}

func setLabels(host *infrav1.PhysicalHost, cell string) error {
	for _, pair := range strings.FieldsFunc(cell, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		key, value, _ := strings.Cut(pair, "=")
		if value == "" || len(validation.IsQualifiedName(key)) > 0 {
			return errors.New("is no list of labels; write it as pool=workers gpu=true")
		}
		if err := label(key)(host, value); err != nil {
			return err
		}
	}
	return nil
}

func oneOf[T ~string](field *T, cell string, valid ...T) error {
	var words []string
	for _, word := range valid {
		if words = append(words, string(word)); fold(string(word)) == fold(cell) {
			*field = word
			return nil
		}
	}
	return errors.New("is unknown; write " + strings.Join(words, " or "))
}

func setNetworkData(host *infrav1.PhysicalHost, cell string) error {
	if len(validation.IsDNS1123Subdomain(cell)) > 0 {
		return errors.New("cannot name a Secret; use small letters, digits, and inner hyphens or dots")
	}
	host.Spec.NetworkDataSecretRef = cell
	return nil
}

// hint is a column for a field of rootDeviceHints, which may also be called by that field's name.
func hint(title, field string, set func(*wire.DiskHints, string) error) *column {
	return &column{title, []string{"Disk " + field, "rootDeviceHints." + field}, func(host *infrav1.PhysicalHost, cell string) error {
		if host.Spec.RootDeviceHints == nil {
			host.Spec.RootDeviceHints = &wire.DiskHints{}
		}
		return set(host.Spec.RootDeviceHints, cell)
	}}
}

// maxHintSize is what a report keeps of a text.
const maxHintSize = 256

var (
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
	// placeholder matches what people and formulas write for nothing. As a model, "-" is part of many.
	placeholder = regexp.MustCompile(`(?i)^([-?]+|n/a|none|tbd|unknown|#[a-z/0]+[!?]?)$`)
	// plainNumber leaves out 12.000, which may be twelve or twelve thousand.
	plainNumber = regexp.MustCompile(`^\d+([.,]00?)?$|^\d([.,]\d+)?[eE]\+\d+$`)
	deviceName  = regexp.MustCompile(`^/dev/(disk/by-path/)?[!-.0-~]+$`)
)

func text(field func(*wire.DiskHints) *string) func(*wire.DiskHints, string) error {
	return func(hints *wire.DiskHints, cell string) error {
		// A no-break space looks like the space in a model's name.
		cell = strings.ReplaceAll(cell, "\u00a0", " ")
		switch {
		case placeholder.MatchString(cell):
			return errors.New("names no disk; fill it in, or leave the cell empty")
		case roundedNumber.MatchString(cell):
			return errors.New("has been rounded by the spreadsheet; format the column as text, and enter it again")
		case len(cell) > maxHintSize, strings.ContainsFunc(cell, func(r rune) bool { return r < ' ' || r > '~' }):
			return fmt.Errorf("is nothing that a disk reports; use at most %d printable ASCII characters", maxHintSize)
		}
		*field(hints) = cell
		return nil
	}
}

func setDevice(hints *wire.DiskHints, cell string) error {
	if hints.DeviceName = cell; !deviceName.MatchString(cell) {
		return errors.New("is no device; write it as /dev/sda or /dev/disk/by-path/NAME")
	}
	return nil
}

func setMinSize(hints *wire.DiskHints, cell string) error {
	size, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if hints.MinSizeGigabytes = int(size); err != nil || !plainNumber.MatchString(cell) || size < 1 || size > math.MaxInt32 || size != math.Trunc(size) {
		return errors.New("is no size; write a whole number of GiB, such as 1700, with no unit or separator")
	}
	return nil
}

func setRotational(hints *wire.DiskHints, cell string) error {
	switch strings.ToLower(cell) {
	case "true", "yes", "y", "1":
		hints.Rotational = new(true)
	case "false", "no", "n", "0":
		hints.Rotational = new(false)
	default:
		return errors.New("is unknown; write true or false")
	}
	return nil
}
