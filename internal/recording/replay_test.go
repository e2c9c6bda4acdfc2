package recording

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

const (
	vendorsSystem = rootPath + "/Systems/Self"
	vendorsReset  = vendorsSystem + "/Actions/ComputerSystem.Reset"
)

// vendor has a board before its server, and more interfaces than the lab's server.
var vendor = map[string]string{
	"":               `{"Systems": {"@odata.id": "/redfish/v1/Systems/"}}`,
	"/Systems":       `{"Members": [{"@odata.id": "/redfish/v1/Systems/Board"}, {"@odata.id": "https://bmc.example/redfish/v1/Systems/Self"}]}`,
	"/Systems/Board": `{"PowerState": "On"}`,
	"/Systems/Self": `{"Model": "X1", "SerialNumber": "THEIRS", "SKU": "TAG1234", "PowerState": "On",
		"Boot": {"BootSourceOverrideEnabled": "Once", "BootSourceOverrideTarget": "Pxe", "BootSourceOverrideMode": "Legacy",
			"BootSourceOverrideTarget@Redfish.AllowableValues": ["None", "Pxe", "UsbCd"]},
		"Actions": {"#ComputerSystem.Reset": {"target": "` + vendorsReset + `", "@Redfish.ActionInfo": "/redfish/v1/Systems/Self/Info"}},
		"EthernetInterfaces": "/redfish/v1/Systems/Self/NICs", "VirtualMedia": "/redfish/v1/Systems/Self/Media"}`,
	"/Systems/Self/Info":    `{"Parameters": [{"Name": "ResetType", "AllowableValues": ["PushPowerButton", "ForceOff"]}]}`,
	"/Systems/Self/NICs":    `{"Members": ["/redfish/v1/Systems/Self/NICs/A", "/redfish/v1/Systems/Self/NICs/B"]}`,
	"/Systems/Self/NICs/A":  `{"MACAddress": "02:00:00:00:00:01", "IPv4Addresses": [{"Address": "198.51.100.1"}]}`,
	"/Systems/Self/NICs/B":  `{"MACAddress": "02:00:00:00:00:02"}`,
	"/Systems/Self/Media":   `{"Members": ["/redfish/v1/Systems/Self/Media/1", "/redfish/v1/Systems/Self/Media/2"]}`,
	"/Systems/Self/Media/1": `{"MediaTypes": ["CD"], "Inserted": true, "Image": "theirs.iso"}`,
	"/Systems/Self/Media/2": `{"MediaTypes": ["DVD"], "Inserted": false, "Actions": {"#VirtualMedia.InsertMedia": {"target": "/redfish/v1/Insert"}}}`,
}

// rig is a replay in front of a fake BMC.
type rig struct {
	*fakebmc.BMC
	t        *testing.T
	replay   *Replay
	password string
	dead     bool
}

func newRig(t *testing.T) *rig {
	recording, err := Load(mockup(t, "", vendor))
	require.NoError(t, err)
	r := &rig{t: t, password: "sesame", BMC: fakebmc.New(fakebmc.Config{
		Username: "admin", Password: "sesame", SerialNumber: "OURS", UUID: "our-uuid", NICs: []fakebmc.NIC{{MAC: "52:54:00:00:00:0a"}},
	})}
	r.replay, err = NewReplay(recording)
	require.NoError(t, err)
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.dead {
		return nil, errors.New("refused")
	}
	answer := httptest.NewRecorder()
	r.ServeHTTP(answer, request)
	return answer.Result(), nil
}

func (r *rig) send(method, path, body string) (status int, document object) {
	request, answer := httptest.NewRequestWithContext(r.t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.SetBasicAuth("admin", r.password)
	r.replay.Handler(r).ServeHTTP(answer, request)
	_ = json.Unmarshal(answer.Body.Bytes(), &document) // The answer to a write is empty.
	return answer.Code, document
}

func (r *rig) get(path string) object {
	r.t.Helper()
	status, document := r.send(http.MethodGet, path, "")
	require.Equal(r.t, http.StatusOK, status, document)
	return document
}

func (r *rig) expect(status int, method, path, body string) {
	r.t.Helper()
	got, document := r.send(method, path, body)
	assert.Equal(r.t, status, got, "%s %s %s: %v", method, path, body, document)
}

func TestTheDocumentsAreTheVendorsAndTheServerIsTheLabs(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, vendorsSystem, r.replay.AddressPath())
	assert.Equal(t, vendorsSystem, uriOf(membersOf(r.get(rootPath + "/Systems/"))[1]))

	system := r.get(vendorsSystem)
	assert.Subset(t, system, object{"Model": "X1", "SerialNumber": "OURS", "PowerState": "Off"})
	assert.NotContains(t, system, "SKU", "two hosts with one service tag would be taken for one server")
	assert.NotContains(t, system, "UUID", "the vendor gives none")
	assert.Subset(t, system["Boot"], object{bootEnabled: "Disabled", bootMode: "UEFI", bootTarget + allowable: []any{"None", "Pxe", "UsbCd"}})

	assert.Equal(t, []any{vendorsSystem + "/NICs/A"}, r.get(vendorsSystem + "/NICs")["Members"])
	assert.Equal(t, object{"MACAddress": "52:54:00:00:00:0a"}, r.get(vendorsSystem+"/NICs/A"))
	r.expect(http.StatusNotFound, http.MethodGet, vendorsSystem+"/NICs/B", "")
	r.expect(http.StatusNotFound, http.MethodGet, fakebmc.SystemPath, "")
	assert.Equal(t, false, r.get(vendorsSystem + "/Media/1")["Inserted"])
}

func TestOnlyWritesThatTheVendorAllowsReachTheServer(t *testing.T) {
	r := newRig(t)
	r.expect(http.StatusBadRequest, http.MethodPost, vendorsReset, `{"ResetType": "On"}`)
	r.expect(http.StatusBadRequest, http.MethodPatch, vendorsSystem, `{"Boot": {"BootSourceOverrideTarget": "Hdd"}}`)
	r.expect(http.StatusBadRequest, http.MethodPatch, vendorsSystem, `{`)
	r.expect(http.StatusMethodNotAllowed, http.MethodPost, rootPath+"/Systems/Board/Actions/ComputerSystem.Reset", `{"ResetType": "ForceOff"}`)
	r.expect(http.StatusMethodNotAllowed, http.MethodPatch, "/elsewhere", `{}`)
	assert.Empty(t, r.Writes())

	r.expect(http.StatusNoContent, http.MethodPatch, vendorsSystem, `{"Boot": {"BootSourceOverrideEnabled": "Once", "BootSourceOverrideTarget": "Pxe"}}`)
	r.expect(http.StatusNoContent, http.MethodPost, vendorsReset, `{"ResetType": "PushPowerButton"}`)
	assert.Equal(t, "On", r.get(vendorsSystem)["PowerState"])
	r.expect(http.StatusNoContent, http.MethodPost, vendorsReset, `{"ResetType": "PushPowerButton"}`)
	assert.Equal(t, []string{"On", "GracefulShutdown"}, r.Resets())
	assert.Equal(t, []string{fakebmc.BootNetwork}, r.Boots())
}

func TestTheServersBMCDecidesWhoIsAnswered(t *testing.T) {
	r := newRig(t)
	r.password = "wrong"
	r.get(rootPath)
	r.expect(http.StatusUnauthorized, http.MethodGet, rootPath+"/Systems/Board", "")
	r.dead = true
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { r.get(rootPath) })
}

// likeSushy makes the fake BMC a VM's: it has a CD drive, no serial number, and an override that is never off.
func (r *rig) likeSushy() (target *string, medium *object) {
	target, medium = new("Hdd"), &object{"Inserted": false}
	r.SetFault(func(w http.ResponseWriter, request *http.Request, bmc http.Handler) {
		var body, answer object
		_ = json.NewDecoder(request.Body).Decode(&body) // A read has none.
		switch request.Method + " " + strings.TrimPrefix(request.URL.Path, fakebmc.SystemPath) {
		case "GET ":
			answer = object{"UUID": "our-uuid", "VirtualMedia": fakebmc.SystemPath + "/Media", "Boot": object{
				bootEnabled: "Continuous", bootTarget: *target, bootTarget + allowable: []string{"Pxe", "Cd", "Hdd"},
			}}
		case "PATCH ":
			*target, _ = at(body, "Boot", bootTarget).(string)
		case "GET /Media":
			answer = object{"Members": []string{fakebmc.SystemPath + "/Cd"}}
		case "GET /Cd":
			answer = object{"Inserted": (*medium)["Inserted"], "Image": (*medium)["Image"], "Actions": object{
				insertAction: object{"target": fakebmc.SystemPath + "/Insert"}, ejectAction: object{"target": fakebmc.SystemPath + "/Eject"},
			}}
		case "POST /Insert", "POST /Eject":
			*medium = object{"Inserted": body["Image"] != nil, "Image": body["Image"]}
		default:
			bmc.ServeHTTP(w, request)
			return
		}
		assert.NoError(r.t, json.NewEncoder(w).Encode(answer))
	})
	return target, medium
}

func TestAVMsBMCIsToldInItsOwnWords(t *testing.T) {
	r := newRig(t)
	target, _ := r.likeSushy()
	assert.Equal(t, "our-uuid", r.get(vendorsSystem)["UUID"], "in place of the serial number")
	for _, step := range [][2]string{{"UsbCd", "Cd"}, {"Pxe", "Pxe"}, {"None", "Hdd"}} {
		r.expect(http.StatusNoContent, http.MethodPatch, vendorsSystem, `{"Boot": {"BootSourceOverrideTarget": "`+step[0]+`"}}`)
		assert.Equal(t, step[1], *target)
		assert.Equal(t, step[0], at(r.get(vendorsSystem), "Boot", bootTarget))
	}
}

func TestTheVendorsSlotsShareTheServersDrive(t *testing.T) {
	r := newRig(t)
	_, medium := r.likeSushy()
	byPatch, byAction := vendorsSystem+"/Media/1", vendorsSystem+"/Media/2"

	r.expect(http.StatusNoContent, http.MethodPost, rootPath+"/Insert", `{"Image": "a.iso"}`)
	r.expect(http.StatusNoContent, http.MethodPatch, byPatch, `{"Image": null}`)
	r.expect(http.StatusBadRequest, http.MethodPatch, byPatch, `{"Image": "b.iso"}`)
	assert.Equal(t, "a.iso", (*medium)["Image"])
	assert.Equal(t, false, r.get(byPatch)["Inserted"])
	slot := r.get(byAction)
	assert.Equal(t, "a.iso", slot["Image"])

	r.expect(http.StatusNoContent, http.MethodPost, linkAt(slot, "Actions", ejectAction, "target"), `{}`)
	r.expect(http.StatusNoContent, http.MethodPatch, byPatch, `{"Image": "b.iso", "Inserted": true}`)
	assert.Equal(t, "b.iso", r.get(byPatch)["Image"])
}
