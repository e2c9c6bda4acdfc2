package recording

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// talkative is a BMC that puts what identifies it wherever it can.
var talkative = map[string]string{
	"": `{"Systems": "/redfish/v1/Systems", "Managers": {"@odata.id": "/redfish/v1/Managers"}, "Product": "iLO on ilo-payroll.corp.example",
		"UUID": "9F1C77AA-1B2C-4D3E-8F40-A1B2C3D4E5F6", "Links": {"Sessions": {"@odata.id": "/redfish/v1/SessionService/Sessions"}},
		"Oem": {"Vendor": {"ServiceTag": "7XK2M93", "payroll-db": true}}}`,
	"/Systems": `{"Members": [{"@odata.id": "https://203.0.113.9/redfish/v1/Systems/CZ2D1X0ABC/"}]}`,
	"/Systems/CZ2D1X0ABC": `{"@odata.id": "/redfish/v1/Systems/CZ2D1X0ABC", "Id": "CZ2D1X0ABC", "SerialNumber": " cz2d1x0abc ", "SKU": 8675309,
		"Name": "Payroll", "HostName": "payroll-db.corp.example", "AssetTag": "ASSET-4711", "Description": "Ask Alice in room 4",
		"Manufacturer": "Contoso", "Model": "DL385 Gen10 (7XK2M93) 8675309 CZ2D1X0ABC", "BiosVersion": "2.10.3.0 ASSET-4711",
		"@odata.type": "#ComputerSystem.v1_13_0.ComputerSystem", "@odata.etag": "W/\"CZ2D1X0ABC\"", "PowerState": "On",
		"Status": {"Health": "OK", "State": "payroll db", "Conditions": [{"Message": "Link down on 203.0.113.9"}]},
		"Boot": {"BootSourceOverrideTarget": "None", "BootSourceOverrideTarget@Redfish.AllowableValues": ["None", "Pxe", "UsbCd", "MAC(B49691AABBCC)"],
			"UefiTargetBootSourceOverride@Redfish.AllowableValues": ["MAC(B49691AABBCC,0x1)"], "HttpBootUri": "http://deploy.corp.example/"},
		"Actions": {"#ComputerSystem.Reset": {"target": "/redfish/v1/Systems/CZ2D1X0ABC/Actions/ComputerSystem.Reset?who=alice"}},
		"EthernetInterfaces": {"@odata.id": "/redfish/v1/Systems/CZ2D1X0ABC/EthernetInterfaces"}}`,
	"/Systems/CZ2D1X0ABC/EthernetInterfaces": `{"Members": ["/redfish/v1/Systems/CZ2D1X0ABC/EthernetInterfaces/B49691AABBCC",
		"/redfish/v1/Systems/CZ2D1X0ABC/EthernetInterfaces/10.20.30.40", "/redfish/v1/Systems/CZ2D1X0ABC/EthernetInterfaces/00-11-22-33-44-55"]}`,
	"/Systems/CZ2D1X0ABC/EthernetInterfaces/B49691AABBCC": `{"MACAddress": "B4-96-91-AA-BB-CC", "PermanentMACAddress": "b4:96:91:aa:bb:cc",
		"IPv4Addresses": [{"Address": "203.0.113.77", "Gateway": "203.0.113.1"}, {"Address": "0.0.0.0"}],
		"IPv6Addresses": [{"Address": "fe80::b696:91ff:feaa:bbcc"}], "NameServers": ["203.0.113.53"], "SpeedMbps": "N/A"}`,
	"/Managers": `{"Members": ["/redfish/v1/Managers/iDRAC.Embedded.1", "/redfish/v1/Managers/node17", "/redfish/v1/Managers/ilo-payroll"]}`,
	"/Managers/iDRAC.Embedded.1": `{"ManagerType": "BMC", "Model": "BMC at 192.0.2.44 aa:bb:cc:00:11:22 hunter2", "HostName": "node17",
		"Oem": {"Hpe": {"License": {"LicenseString": "iLO Standard", "LicenseKey": "KEY-98765"}, "Model": "bob's"}},
		"FirmwareVersion": "7.10.30.00 of 203.0.113.9", "VirtualMedia": "/redfish/v1/Managers/iDRAC.Embedded.1/VirtualMedia"}`,
	"/Managers/iDRAC.Embedded.1/VirtualMedia":    `{"Members": ["/redfish/v1/Managers/iDRAC.Embedded.1/VirtualMedia/CD"]}`,
	"/Managers/iDRAC.Embedded.1/VirtualMedia/CD": `{"Image": "https://bob:opensesame@files.corp.example/a.iso", "UserName": "bob", "MediaTypes": ["CD"]}`,
	"/SessionService/Sessions":                   `{"Name": "never read"}`,
}

func sourceOf(documents map[string]string) Source {
	return Source{
		Get: func(uri string) ([]byte, int, error) {
			if document, ok := documents[strings.TrimPrefix(pathOf(uri), rootPath)]; ok {
				return []byte(document), http.StatusOK, nil
			}
			return nil, http.StatusNotFound, nil
		},
		Names:    []string{"203.0.113.9"},
		IsSecret: func(text string) bool { return strings.Contains(text, "hunter2") },
	}
}

func textOf(t *testing.T, recording *Recording) string {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, recording.Write(&file))
	return file.String()
}

func TestNothingThatIdentifiesTheSourceIsRecorded(t *testing.T) {
	recording, err := Record(sourceOf(talkative))
	require.NoError(t, err)
	text := normalize(textOf(t, recording))
	for _, private := range []string{
		"CZ2D1X0ABC", "7XK2M93", "8675309", "ASSET-4711", "9F1C77AA", "A1B2C3D4E5F6", "payroll", "corp.example", "node17",
		"B49691", "AABBCC", "00-11-22-33-44-55", "203.0.113", "192.0.2.44", "10.20.30.40", "fe80", "alice", "bob", "opensesame", "hunter2", "98765",
	} {
		assert.NotContains(t, text, normalize(private))
	}
}

func TestARecordingKeepsWhatTheProviderNeedsAndReplacesConsistently(t *testing.T) {
	recording, err := Record(sourceOf(talkative))
	require.NoError(t, err)
	all := recording.Resources
	path := linkAt(membersOf(all[rootPath+"/Systems"])[0])
	system := all[path]
	serial := fmt.Sprint(system["SerialNumber"])
	assert.Equal(t, rootPath+"/Systems/"+serial, path)
	assert.Equal(t, serial, system["Id"])
	assert.Equal(t, path+"/Actions/ComputerSystem.Reset", linkAt(system, "Actions", resetAction, "target"))
	assert.Regexp(t, "^DL385 Gen10 .* "+serial+"$", system["Model"])
	assert.Equal(t, []any{"None", "Pxe", "UsbCd", removed}, listAt(system, "Boot", bootTarget+allowable))

	nics := membersOf(all[linkAt(system, "EthernetInterfaces")])
	nic := all[linkAt(nics[0])]
	assert.Regexp(t, `^02(-\w\w){5}$`, nic["MACAddress"])
	assert.Equal(t, strings.ReplaceAll(fmt.Sprint(nic["MACAddress"]), "-", ":"), nic["PermanentMACAddress"])
	assert.Contains(t, linkAt(nics[0]), normalize(fmt.Sprint(nic["MACAddress"])))
	assert.Equal(t, "N/A", nic["SpeedMbps"])
	assert.Equal(t, http.StatusNotFound, recording.Failures[linkAt(nics[1])])
	assert.Contains(t, all[rootPath+"/Managers/iDRAC.Embedded.1"]["FirmwareVersion"], "7.10.30.00")
	assert.Equal(t, "iLO Standard", at(all[rootPath+"/Managers/iDRAC.Embedded.1"], "Oem", "Hpe", "License", "LicenseString"))
	assert.NotContains(t, all, rootPath+"/SessionService/Sessions")

	again, err := Record(sourceOf(talkative))
	require.NoError(t, err)
	assert.Equal(t, textOf(t, recording), textOf(t, again))
}

func TestAnEndlessTreeIsCutShort(t *testing.T) {
	reads, source := 0, sourceOf(nil)
	source.Get = func(uri string) ([]byte, int, error) {
		if reads++; uri == rootPath {
			return []byte(`{"Systems": "/redfish/v1/Systems"}`), http.StatusOK, nil
		}
		return fmt.Appendf(nil, `{"Members": ["/redfish/v1/Systems/%d"], "Members@odata.nextLink": "/redfish/v1/Systems?%[1]d"}`, reads), http.StatusOK, nil
	}
	recording, err := Record(source)
	require.NoError(t, err)
	assert.True(t, recording.Incomplete)
	assert.Equal(t, maxReads, reads)
}

func TestAFailedReadGivesNoRecording(t *testing.T) {
	source, broken := sourceOf(nil), errors.New("broken")
	_, err := Record(source)
	require.ErrorContains(t, err, "no ComputerSystem")
	source.Get = func(string) ([]byte, int, error) { return nil, 0, broken }
	_, err = Record(source)
	assert.ErrorIs(t, err, broken)
}
