package fakebmc

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
)

type object = map[string]any

func link(path string) object { return object{"@odata.id": path} }

func (b *BMC) root(*http.Request) object {
	root := object{"@odata.id": rootPath, "RedfishVersion": "1.6.0", "Systems": link(systemsPath)}
	if b.config.Sessions != nil {
		root["Links"] = object{"Sessions": link(SessionsPath)}
	}
	return root
}

func (b *BMC) systems(r *http.Request) object {
	if b.has(GPUBoard) {
		return b.collection(r, gpuBoardPath, SystemPath)
	}
	return b.collection(r, SystemPath)
}

func (b *BMC) gpuBoard(*http.Request) object {
	return object{"@odata.id": gpuBoardPath, "Model": "GPU baseboard", "PowerState": b.powerState()}
}

func (b *BMC) system(*http.Request) object {
	reset := object{"target": resetPath, "ResetType@Redfish.AllowableValues": b.resetTypes()}
	if b.has(ActionInfo) {
		reset = object{"target": resetPath, "@Redfish.ActionInfo": actionInfoPath}
	}
	system := object{
		"@odata.id":          SystemPath,
		"Manufacturer":       cmp.Or(b.config.Manufacturer, "Beskar7"),
		"Model":              "Simulated server",
		"SerialNumber":       b.config.SerialNumber,
		"PowerState":         b.powerState(),
		"Status":             object{"Health": "OK", "HealthRollup": "OK", "State": "Enabled"},
		"EthernetInterfaces": link(nicsPath),
		"Boot":               b.bootProperty(b.override),
		"Actions":            object{"#ComputerSystem.Reset": reset},
	}
	if b.config.UUID != "" {
		system["UUID"] = b.config.UUID
	}
	if b.config.SKU != "" {
		system["SKU"] = b.config.SKU
	}
	if b.hasSettings() {
		system["@Redfish.Settings"] = object{"SettingsObject": link(settingsPath)}
	}
	b.addMediaLinks(system)
	if b.has(OddTypes) {
		system["OperatingSystem"], system["Links"], system["Power"] = link(SystemPath+"/OperatingSystem"), []object{}, 0
		system["MemorySummary"] = object{"TotalSystemMemoryGiB": "N/A"}
	}
	return system
}

func (b *BMC) settings(*http.Request) object {
	return object{"@odata.id": settingsPath, "Boot": b.bootProperty(b.nextOverride())}
}

func (b *BMC) actionInfo(*http.Request) object {
	return object{"Parameters": []object{{"Name": "ResetType", "Required": true, "AllowableValues": b.resetTypes()}}}
}

func (b *BMC) nics(r *http.Request) object {
	var paths []string
	if b.has(BrokenNIC, HungNIC) {
		paths = append(paths, badNICPath)
	}
	for i := range b.config.NICs {
		paths = append(paths, nicsPath+"/"+strconv.Itoa(i))
	}
	return b.collection(r, paths...)
}

func (b *BMC) nic(r *http.Request) object {
	nic, ok := member(r, b.config.NICs)
	if !ok {
		return nil
	}
	if b.has(OddMACs) {
		nic = NIC{MAC: strings.ToUpper(strings.ReplaceAll(nic.MAC, ":", "")), IPv4: cmp.Or(nic.IPv4, "0.0.0.0")}
	}
	resource := object{"@odata.id": r.URL.Path, "MACAddress": nic.MAC}
	if nic.IPv4 != "" {
		resource["IPv4Addresses"] = []object{{"Address": nic.IPv4}}
	}
	if b.has(OddTypes) {
		resource["IPv6Addresses"], resource["SpeedMbps"] = "N/A", "N/A"
	}
	return resource
}

func (b *BMC) task(r *http.Request) object {
	done, ok := member(r, b.tasks)
	if !ok {
		return nil
	}
	return object{"@odata.id": r.URL.Path, "TaskState": map[bool]string{true: "Completed", false: "Running"}[done]}
}

// member returns the element whose index is in the request's path.
func member[T any](r *http.Request, all []T) (found T, ok bool) {
	i, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || i < 0 || i >= len(all) {
		return found, false
	}
	return all[i], true
}

func (b *BMC) collection(r *http.Request, paths ...string) object {
	origin, key := "", "@odata.id"
	if b.has(AbsoluteLinks) {
		origin = map[bool]string{true: "http://", false: "https://"}[r.TLS == nil] + r.Host
	}
	if b.has(LegacyLinks) {
		key = "href"
	}
	members := make([]object, len(paths))
	for i, path := range paths {
		members[i] = object{key: origin + path}
	}
	switch {
	case b.has(LegacyLinks):
		return object{"Links": object{}, "links": object{"Member": members}}
	case b.has(Paged) && len(members) > 0:
		skip, _ := strconv.Atoi(r.URL.Query().Get("$skip"))
		page := max(skip, 0) % len(members)
		return object{"Members": members[page : page+1], "Members@odata.nextLink": r.URL.Path + "?$skip=" + strconv.Itoa((page+1)%len(members))}
	}
	return object{"Members": members}
}
