package recording

import (
	"regexp"
	"strings"
)

// kind says what becomes of a property's value in a recording.
type kind int

const (
	// dropped is every property that is not listed below.
	dropped kind = iota
	// plain values are numbers, booleans, the words of an enumeration, and objects and lists of those.
	plain
	// product is text that names a model, and version one that names a release.
	product
	version
	schema
	// followed and unfollowed are links.
	followed
	unfollowed
	id
	// The rest are always replaced.
	serial
	sku
	uuid
	mac
	ip
	name
	imageURL
	etag
)

var properties = func() map[string]kind {
	all := map[string]kind{}
	for k, names := range map[kind]string{
		plain: `Actions #ComputerSystem.Reset #VirtualMedia.InsertMedia #VirtualMedia.EjectMedia ResetType Links @Redfish.Settings
			Parameters Required DataType AllowableValues Status State Health HealthRollup SystemType ManagerType PowerState
			Boot BootSourceOverrideEnabled BootSourceOverrideTarget BootSourceOverrideMode
			SecureBootEnable SecureBootCurrentBoot SecureBootMode ServiceEnabled SessionTimeout
			MediaTypes Inserted WriteProtected ConnectedVia TransferMethod TransferProtocolType
			InterfaceEnabled LinkStatus SpeedMbps IPv4Addresses IPv6Addresses Members@odata.count Oem`,
		product: "Manufacturer Model Vendor Product",
		version: "RedfishVersion FirmwareVersion BiosVersion",
		schema:  "@odata.type",
		followed: `Systems Managers SessionService Members EthernetInterfaces VirtualMedia SecureBoot ManagedBy
			SettingsObject @Redfish.ActionInfo`,
		unfollowed: "@odata.id href target Sessions ManagerForServers",
		id:         "Id",
		serial:     "SerialNumber",
		sku:        "SKU",
		uuid:       "UUID",
		mac:        "MACAddress PermanentMACAddress",
		ip:         "Address",
		name:       "Name HostName FQDN ImageName",
		imageURL:   "Image",
		etag:       "@odata.etag",
	} {
		for property := range strings.FieldsSeq(names) {
			all[strings.ToLower(property)] = k
		}
	}
	return all
}()

// vendorProperties are all that is kept below Oem, by their parent.
var vendorProperties = map[string]map[string]kind{
	"Oem":     {"Hpe": plain, "Hp": plain, "Dell": plain},
	"Hpe":     {"License": plain},
	"Hp":      {"License": plain},
	"License": {"LicenseString": product},
	"Dell":    {"DellAttributes": unfollowed},
}

// kindBelow is kindOf for a property whose parent is known.
func kindBelow(parent, property string) kind {
	if strings.EqualFold(parent, "Oem") {
		parent = "Oem"
	}
	if vendors, isVendors := vendorProperties[parent]; isVendors {
		return vendors[property]
	}
	if parent == "Parameters" && property == "Name" {
		return plain
	}
	return kindOf(property)
}

// kindOf ignores case, as the provider does. A list of allowable values is kept with a plain property.
func kindOf(property string) kind {
	base, isList := strings.CutSuffix(strings.ToLower(property), "@redfish.allowablevalues")
	if isList && properties[base] != plain {
		return dropped
	}
	return properties[base]
}

// identifying matches the properties, kept or not, whose values must appear nowhere in a recording.
var identifying = regexp.MustCompile(`(?i)serial_?(number|num|no)?$|uuid|guid|mac_?(addr|$)|address$|gateway|hostname|fqdn|domainname|dnsname|` +
	`servername$|assettag|servicetag|servicecode|sku$|wwn|username|password`)

// standardName matches the names of Redfish's own resources, actions and schemas.
var standardName = regexp.MustCompile(`(?i)^(redfish|v1|Systems|Managers|SessionService|Sessions|EthernetInterfaces|VirtualMedia|SecureBoot|` +
	`Settings|Pending|SD|Actions|ComputerSystem\.Reset|VirtualMedia\.(Insert|Eject)Media|(Reset|InsertMedia|EjectMedia)ActionInfo|RootService|Oem|Dell|DellAttributes)$`)

var standardSchema = regexp.MustCompile(`^#(ServiceRoot|ComputerSystem|Manager|SessionService|EthernetInterface|VirtualMedia|SecureBoot|Settings|ActionInfo)` +
	`(Collection)?(\.v?\d{1,2}[_.]\d{1,2}[_.]\d{1,2})?\.(ServiceRoot|ComputerSystem|Manager|SessionService|EthernetInterface|VirtualMedia|SecureBoot|Settings|ActionInfo)(Collection)?$`)

var (
	genericWords = regexp.MustCompile(`(?i)^(system|embedded|integrated|slot|mezzanine|nic|idrac|ilo|cimc|xcc|bmc|hmc|mcu|self|node|hgx|baseboard|` +
		`gpu|dpu|bluefield|cd|dvd|usb|floppy|removable|disk|virtual|media|remote|ext|rdoc|eth|ethernet|lan|vlan|bond|port|onboard|dedicated|shared|` +
		`to|host|manager|management|hpc|net|[._-]|\d)*$`)
	fewNumbers = regexp.MustCompile(`^\D*(\d{1,2}(\D+\d{1,2}){0,2}\D*)?$`)
)

// isGenericID reports whether every server of a model could have an ID, such as
// System.Embedded.1. Three short numbers are too few for an address or a MAC.
func isGenericID(text string) bool {
	return genericWords.MatchString(text) && fewNumbers.MatchString(text)
}

// enumWord matches the values of an enumeration, also a vendor's own.
var enumWord = regexp.MustCompile(`^[A-Za-z /,]{0,40}$`)

// standardValue matches the values without which a recording could not be replayed.
// They are kept even if a server or an account is named like one.
var standardValue = regexp.MustCompile(`^(On|Off|ForceOn|ForceOff|GracefulShutdown|PushPowerButton|ResetType|Disabled|Once|Continuous|` +
	`Pxe|Hdd|Cd|UsbCd|UEFI|Legacy|CD|DVD)$`)
