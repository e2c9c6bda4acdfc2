package recording

import (
	"errors"
	"net/http"
	"slices"
)

const (
	bootEnabled = "BootSourceOverrideEnabled"
	bootTarget  = "BootSourceOverrideTarget"
	bootMode    = "BootSourceOverrideMode"
	allowable   = "@Redfish.AllowableValues"

	resetAction  = "#ComputerSystem.Reset"
	insertAction = "#VirtualMedia.InsertMedia"
	ejectAction  = "#VirtualMedia.EjectMedia"
)

// overlay puts the server's state and identity into a recorded document.
func (c *call) overlay(path string, document object) error {
	switch {
	case path == c.system:
		// A VM has no serial number, and must not be left with no identity for that.
		if document["SerialNumber"] != nil && c.server["SerialNumber"] == nil {
			document["UUID"] = ""
		}
		replace(document, c.server, "PowerState", "SerialNumber", "UUID", "SKU")
		c.overlayBoot(document)
	case path == c.settings:
		c.overlayBoot(document)
	case path == c.nicList, slices.Contains(c.nics, path):
		return c.overlayNICs(path, document)
	case slices.Contains(c.slots, path):
		return c.overlaySlot(path, document)
	case path == c.secureBoot:
		state, err := c.get(linkAt(c.server, "SecureBoot"))
		if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
			return err
		}
		if state == nil {
			state = object{"SecureBootEnable": false, "SecureBootCurrentBoot": "Disabled"}
		}
		replace(document, state, "SecureBootEnable", "SecureBootCurrentBoot", "SecureBootMode")
	}
	return nil
}

// replace gives the properties that the document has the server's values, and
// removes those that the server lacks.
func replace(document, server object, properties ...string) {
	for _, property := range properties {
		if _, recorded := document[property]; recorded && server[property] != nil {
			document[property] = server[property]
		} else {
			delete(document, property)
		}
	}
}

func (c *call) overlayBoot(document object) {
	boot, _ := document["Boot"].(object)
	actual, _ := c.server["Boot"].(object)
	replace(boot, actual, bootEnabled, bootTarget, bootMode)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The server's BMC may have been told the same in other words.
	switch target := boot[bootTarget]; {
	case target == "Cd" && c.target == "UsbCd":
		boot[bootTarget] = c.target
	case target == "Hdd" && c.target != "Hdd" && !c.serverAllows("None") && isAllowed(listAt(boot, bootTarget+allowable), "None"):
		replace(boot, object{bootEnabled: "Disabled", bootTarget: "None"}, bootEnabled, bootTarget)
	}
}

func (c *call) serverAllows(target string) bool {
	return isAllowed(listAt(c.server, "Boot", bootTarget+allowable), target)
}

// overlayNICs pairs the recorded interfaces with the server's, in order, and hides those left over.
func (c *call) overlayNICs(path string, document object) error {
	actual, err := c.serverMembers(linkAt(c.server, "EthernetInterfaces"))
	if err != nil {
		return err
	}
	index := slices.Index(c.nics, path)
	switch {
	case index < 0:
		members := slices.DeleteFunc(slices.Clone(membersOf(document)), func(member any) bool { return slices.Index(c.nics, linkAt(member)) >= len(actual) })
		document["Members"] = members
		replace(document, object{"Members@odata.count": len(members)}, "Members@odata.count")
		return nil
	case index >= len(actual):
		return &refusal{http.StatusNotFound, "ResourceMissingAtURI", "The server has fewer interfaces than the recording."}
	}
	nic, err := c.get(actual[index])
	document["MACAddress"] = nic["MACAddress"]
	replace(document, object{"PermanentMACAddress": nic["MACAddress"]}, "PermanentMACAddress")
	replace(document, nic, "IPv4Addresses", "IPv6Addresses")
	return err
}

// overlaySlot shows the server's medium in the slot that it was put into.
func (c *call) overlaySlot(path string, document object) error {
	actual, err := c.serverSlot()
	c.mu.Lock()
	defer c.mu.Unlock()
	wasInserted := document["Inserted"] == true
	document["Inserted"], document["Image"] = false, nil
	if actual["Inserted"] == true && (c.loaded == path || c.loaded == "") {
		document["Inserted"], document["Image"] = true, actual["Image"]
	}
	replace(document, object{"ConnectedVia": map[any]any{true: "URI", false: "NotConnected"}[document["Inserted"]]}, "ConnectedVia", "ImageName")
	// Some BMCs list only the action that suited the slot when it was recorded.
	if actions, _ := document["Actions"].(object); actions[insertAction] != nil || actions[ejectAction] != nil && wasInserted {
		needed := map[any]string{true: ejectAction, false: insertAction}[document["Inserted"]]
		if actions[needed] == nil {
			actions[needed] = object{"target": c.actionPath(path, needed)}
		}
	}
	return err
}
