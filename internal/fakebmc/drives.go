package fakebmc

import (
	"cmp"
	"net/http"
	"path"
	"time"
)

const (
	managersPath       = rootPath + "Managers"
	managerPath        = managersPath + "/1"
	dellAttributesPath = managerPath + "/Oem/Dell/DellAttributes/iDRAC.Embedded.1"
	secureBootPath     = SystemPath + "/SecureBoot"

	insertAction = "/Actions/VirtualMedia.InsertMedia"
	ejectAction  = "/Actions/VirtualMedia.EjectMedia"
)

// The IDs of the drives. Only cdDrive takes a medium, and firstDrive comes with a quirk.
const (
	floppyDrive = "Floppy1"
	firstDrive  = "CD0"
	cdDrive     = "CD1"
)

func (b *BMC) drivesPath() string {
	if b.has(MediaOnManager) {
		return managerPath + "/VirtualMedia"
	}
	return SystemPath + "/VirtualMedia"
}

// addMediaRoutes adds those of virtual media and Secure Boot.
func (b *BMC) addMediaRoutes(routes map[string]http.HandlerFunc) {
	if b.config.SecureBoot != nil {
		routes["GET "+secureBootPath] = b.getter(b.secureBoot)
	}
	if b.config.Media == nil {
		return
	}
	drive := b.drivesPath() + "/{drive}"
	routes["GET "+managersPath] = b.getter(func(r *http.Request) object { return b.collection(r, managerPath) })
	routes["GET "+managerPath] = b.getter(b.manager)
	routes["GET "+b.drivesPath()] = b.getter(b.drives)
	routes["GET "+drive] = b.getter(b.drive)
	routes["PATCH "+drive], routes["POST "+drive+insertAction] = b.changeMedium, b.changeMedium
	routes["POST "+drive+ejectAction] = b.writer(b.postEject)
	if b.has(NeedsDellAttributes) {
		routes["PATCH "+dellAttributesPath] = b.writer(b.patchDellAttributes)
	}
	if b.config.Media.Unlicensed == HidesDrives {
		routes["GET "+b.drivesPath()] = func(w http.ResponseWriter, _ *http.Request) {
			writeError(w, http.StatusForbidden, "OemLicenseNotPassed")
		}
	}
}

func (b *BMC) addMediaLinks(system object) {
	if b.config.SecureBoot != nil {
		system["SecureBoot"] = link(secureBootPath)
	}
	if b.config.Media == nil {
		return
	}
	system["Links"] = object{"ManagedBy": []object{link(managerPath)}}
	if !b.has(MediaOnManager) {
		system["VirtualMedia"] = link(b.drivesPath())
	}
}

func (b *BMC) secureBoot(*http.Request) object {
	return object{"@odata.id": secureBootPath, "SecureBootEnable": b.media.secureBoot, "SecureBootMode": "UserMode"}
}

func (b *BMC) manager(*http.Request) object {
	links := object{"ManagerForServers": []object{link(SystemPath)}}
	manager := object{"@odata.id": managerPath, "Links": links}
	if b.has(MediaOnManager) {
		manager["VirtualMedia"] = link(b.drivesPath())
	}
	if b.has(NeedsDellAttributes) {
		links["Oem"] = object{"Dell": object{"DellAttributes": []object{link(dellAttributesPath)}}}
	}
	if b.config.Media.SharedManager {
		links["ManagerForServers"] = []object{link(SystemPath), link(systemsPath + "/2")}
	}
	if b.config.Media.Unlicensed == NamesLicence {
		manager["Oem"] = object{"Hpe": object{"License": object{"LicenseString": "iLO Standard"}}}
	}
	return manager
}

func (b *BMC) drives(r *http.Request) object {
	paths := []string{b.drivesPath() + "/" + floppyDrive}
	if b.has(ConsoleDrive, RefusingDrive) {
		paths = append(paths, b.drivesPath()+"/"+firstDrive)
	}
	return b.collection(r, append(paths, b.drivesPath()+"/"+cdDrive)...)
}

func (b *BMC) drive(r *http.Request) object {
	id, image, name := r.PathValue("drive"), "", ""
	drive := object{"@odata.id": r.URL.Path, "Id": id, "MediaTypes": []string{"CD", "DVD"}, "Image": nil, "ImageName": nil}
	switch id {
	case floppyDrive:
		drive["MediaTypes"] = []string{"Floppy", "USBStick"}
	case firstDrive:
	case cdDrive:
		if image = b.media.image; b.has(SlowEject) && time.Since(b.media.ejectedAt) < b.config.Lag/2 {
			image = b.media.ejected
		}
		if name = image; b.has(KeepsName) {
			name = cmp.Or(image, b.media.ejected)
		}
	default:
		return nil
	}
	drive["Inserted"] = image != ""
	if b.has(NoMediaTypes) {
		delete(drive, "MediaTypes")
		drive["Image"], drive["ImageName"] = "None", "None"
	}
	if name != "" && !b.has(ShowsNoName) {
		if drive["ImageName"] = path.Base(name); !b.has(ShowsOnlyName) {
			drive["Image"] = name
		}
	}
	if !b.has(PatchOnlyMedia) && (id != firstDrive || !b.has(ConsoleDrive)) {
		drive["Actions"] = object{
			"#VirtualMedia.InsertMedia": object{"target": r.URL.Path + insertAction},
			"#VirtualMedia.EjectMedia":  object{"target": r.URL.Path + ejectAction},
		}
	}
	return drive
}
