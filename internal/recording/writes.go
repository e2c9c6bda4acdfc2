package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// write passes on a write that the recording allows, in words that the server's BMC knows.
func (c *call) write(path string) error {
	var body object
	if err := json.NewDecoder(io.LimitReader(c.request.Body, maxBodySize)).Decode(&body); err != nil {
		return &refusal{http.StatusBadRequest, "MalformedJSON", "The request has no JSON object."}
	}
	isPatch, isPost := c.request.Method == http.MethodPatch, c.request.Method == http.MethodPost
	switch {
	case path == "":
	case isPatch && (path == c.system || path == c.settings):
		return c.setBoot(path, body)
	case isPost && path == c.reset:
		return c.sendReset(body["ResetType"])
	case isPatch && path == c.secureBoot:
		return c.forward(http.MethodPatch, linkAt(c.server, "SecureBoot"), body)
	}
	for _, slot := range c.slots {
		switch image, _ := body["Image"].(string); {
		case isPost && path == c.actionPath(slot, insertAction), isPatch && path == slot && image != "":
			return c.changeMedium(slot, insertAction, object{"Image": image})
		case isPost && path == c.actionPath(slot, ejectAction), isPatch && path == slot:
			return c.changeMedium(slot, ejectAction, object{})
		}
	}
	return &refusal{http.StatusMethodNotAllowed, "OperationNotAllowed", "Only writes of one system's power, boot override, media and Secure Boot are replayed."}
}

func (c *call) forward(method, path string, payload object) error {
	if path == "" {
		return &refusal{http.StatusNotImplemented, "ActionNotSupported", "The lab's server cannot do this."}
	}
	_, err := c.send(method, path, payload)
	return err
}

// isAllowed takes an empty list to allow all. Some BMCs list values in the wrong case.
func isAllowed(list []any, value string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(item any) bool { return strings.EqualFold(strings.TrimSpace(fmt.Sprint(item)), value) })
}

func notInList(property string, value any) error {
	return &refusal{http.StatusBadRequest, "PropertyValueNotInList", fmt.Sprintf("The recording does not allow %.40v for %s.", value, property)}
}

func (c *call) setBoot(path string, body object) error {
	boot := object{}
	for _, property := range []string{bootEnabled, bootTarget, bootMode} {
		value, isSet := at(body, "Boot", property).(string)
		if !isSet {
			continue
		}
		if !isAllowed(listAt(c.recording.Resources[path], "Boot", property+allowable), value) {
			return notInList(property, value)
		}
		// To be told its own boot mode makes sushy-emulator replace the VM's firmware.
		if property != bootMode || value != at(c.server, "Boot", bootMode) {
			boot[property] = value
		}
	}
	written, _ := boot[bootTarget].(string)
	switch {
	case len(boot) == 0 && at(body, "Boot", bootMode) != nil:
		return nil
	case len(boot) == 0:
		return &refusal{http.StatusBadRequest, "PropertyNotWritable", "Only the boot override is replayed."}
	case (written == "None" || boot[bootEnabled] == "Disabled") && !c.serverAllows("None"):
		boot[bootTarget] = "Hdd"
	case written == "UsbCd" && !c.serverAllows(written):
		boot[bootTarget] = "Cd"
	}
	c.mu.Lock()
	system := c.serverSystem
	c.target = cmp.Or(written, c.target)
	c.mu.Unlock()
	return c.forward(http.MethodPatch, system, object{"Boot": boot})
}

func (c *call) sendReset(value any) error {
	action := at(c.recording.Resources[c.system], "Actions", resetAction)
	allowed := listAt(action, "ResetType"+allowable)
	for _, parameter := range listAt(c.recording.Resources[linkAt(action, "@Redfish.ActionInfo")], "Parameters") {
		if at(parameter, "Name") == "ResetType" {
			allowed = slices.Concat(allowed, listAt(parameter, "AllowableValues"))
		}
	}
	resetType, _ := value.(string)
	if !isAllowed(allowed, resetType) {
		return notInList("ResetType", value)
	}
	if own := at(c.server, "Actions", resetAction); !isAllowed(listAt(own, "ResetType"+allowable), resetType) {
		button := map[bool]string{true: "On", false: "GracefulShutdown"}[c.server["PowerState"] == "Off"]
		nearest := map[string]string{"ForceOn": "On", "PushPowerButton": button, "PowerCycle": "ForceRestart", "GracefulRestart": "ForceRestart"}
		resetType = cmp.Or(nearest[resetType], resetType)
	}
	return c.forward(http.MethodPost, linkAt(c.server, "Actions", resetAction, "target"), object{"ResetType": resetType})
}

func (p *Replay) actionPath(slot, action string) string {
	return cmp.Or(linkAt(p.recording.Resources[slot], "Actions", action, "target"), slot+"/Actions/"+strings.TrimPrefix(action, "#"))
}

func (c *call) changeMedium(slot, action string, payload object) error {
	actual, err := c.serverSlot()
	if err != nil {
		return err
	}
	c.mu.Lock()
	elsewhere := actual["Inserted"] == true && c.loaded != "" && c.loaded != slot
	if action == insertAction && !elsewhere {
		c.loaded = slot
	}
	c.mu.Unlock()
	switch {
	case elsewhere && action == ejectAction:
		return nil
	case elsewhere:
		return &refusal{http.StatusBadRequest, "ActionNotSupported", "The lab's server has one drive, and another slot has filled it."}
	}
	return c.forward(http.MethodPost, linkAt(actual, "Actions", action, "target"), payload)
}
