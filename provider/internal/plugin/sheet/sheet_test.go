package sheet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	xunicode "golang.org/x/text/encoding/unicode"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func read(text string) (*Sheet, error) { return Read("rack.csv", strings.NewReader(text)) }

func TestASheetAsPeopleSaveIt(t *testing.T) {
	const plain = "Name,BMC Address,Boot MAC\nnode-1,192.0.2.1,52:54:00:ab:cd:ef\n"
	utf16, err := xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	require.NoError(t, err)
	for name, tc := range map[string]struct {
		text string
		line int
	}{
		"plain":              {plain, 2},
		"Excel":              {"\ufeffName;BMC Address;Boot MAC\r\nnode-1;192.0.2.1;52-54-00-AB-CD-EF\r\n;;\r\n", 2},
		"Unicode text":       {utf16, 2},
		"an old Mac":         {strings.ReplaceAll(plain, "\n", "\r"), 2},
		"a title":            {"sep=;\nThe 19\" rack, hall 2;;\n\n;;\n" + strings.ReplaceAll(plain, ",", ";"), 6},
		"any case and order": {",boot_mac, bmc address ,NAME\n,5254.00ab.cdef, \"https://192.0.2.1/\",Node-1\u00a0\n", 2},
		"notes":              {"Name,Notes,BMC IP,Boot MAC\n,\"two\nlines\"\nnode-1,caf\xe9,\u200b192.0.2.1,525400ABCDEF,,\n", 4},
		"dots":               {strings.ReplaceAll(plain, ":", "."), 2},
	} {
		sheet, err := read(tc.text)
		require.NoError(t, err, name)
		want := &infrav1.PhysicalHost{}
		want.Name, want.Spec.RedfishConnection.Address, want.Spec.BootMACAddress = "node-1", "https://192.0.2.1", "52:54:00:ab:cd:ef"
		assert.Equal(t, []Row{{tc.line, want}}, sheet.Rows, name)
	}
}

func TestEveryColumn(t *testing.T) {
	sheet, err := read("Name,BMC Address,Zone,Labels,Label: example.com/GPU,Boot Method,Boot Mode,Network Data Secret,Owner," +
		"Disk Serial,Disk WWN,rootDeviceHints.wwnWithExtension,Disk wwnVendorExtension,Disk HCTL,Disk Model,Disk Vendor,Disk Device,Disk Min GiB,Disk Rotational\n" +
		`a,2001:DB8::1,r1,"pool=big, x=1",A100,virtual media,uefi,a-net,me,007,w,we,e,0:0:0:0,PERC H730,Dell,/dev/sda,400.0,No` + "\nb,bmc.example.com:8443")
	require.NoError(t, err)
	assert.Equal(t, []string{"Owner"}, sheet.Ignored)
	assert.Equal(t, map[string]string{infrav1.ZoneLabel: "r1", "pool": "big", "x": "1", "example.com/GPU": "A100"}, sheet.Rows[0].Host.Labels)
	assert.Equal(t, infrav1.PhysicalHostSpec{
		RedfishConnection: infrav1.RedfishConnection{Address: "https://[2001:db8::1]"},
		BootMethod:        infrav1.BootMethodVirtualMedia, BootMode: infrav1.BootModeUEFI, NetworkDataSecretRef: "a-net",
		RootDeviceHints: &wire.DiskHints{
			SerialNumber: "007", WWN: "w", WWNWithExtension: "we", WWNVendorExtension: "e", HCTL: "0:0:0:0",
			Model: "PERC H730", Vendor: "Dell", DeviceName: "/dev/sda", MinSizeGigabytes: 400, Rotational: new(false),
		},
	}, sheet.Rows[0].Host.Spec)
	assert.Equal(t, infrav1.PhysicalHostSpec{RedfishConnection: infrav1.RedfishConnection{Address: "https://bmc.example.com:8443"}}, sheet.Rows[1].Host.Spec)
}

func TestMistakesNameTheirLines(t *testing.T) {
	const top = "Name,BMC Address"
	with := func(title, cell string) string { return top + "," + title + "\na,192.0.2.1," + cell }
	for text, want := range map[string]string{
		"PK\x03\x04":                            "no row with the columns Name and BMC Address",
		top + "\n,\n":                           "no server below its header",
		top + ",name\n":                         ":1: two columns mean Name",
		top + ",Disk Serail\n":                  `:1: the column "Disk Serail" looks like Disk Serial`,
		top + "\na,192.0.2.1\n\nA,192.0.2.2":    ":4: lines 2 and 4 have the same name, a",
		top + "\na,x.example\nb,X.example:443/": "lines 2 and 3 have the same BMC address",
		top + "\na,x.example/redfish/v1/Systems/1\nb,x.example/redfish/v1/Systems/2\nc,x.example/redfish/v1/Systems/2": "lines 3 and 4 have the same BMC address",
		top + "\na,x.example/redfish/v1/Systems/1\nb,x.example":                                                        "lines 2 and 3 have the same BMC address",
		with("Boot MAC", "52:54:00:AB:CD:EF\nb,192.0.2.2,5254.00ab.cdef"):                                              "lines 2 and 3 have the same boot MAC, 52:54:00:ab:cd:ef",

		top + "\na":                        ":2: BMC Address is empty",
		top + "\na b,192.0.2.1":            `Name "a b" cannot name a host`,
		top + "\na\x1b[2J,192.0.2.1":       `Name "a\x1b[2J" cannot`,
		top + "\na,192.000.002.001":        "is no address",
		top + "\na,192.0.2.1/24":           "ends in a prefix length",
		top + "\na,*.example.com":          "is no address",
		top + "\na,ipmi://192.0.2.1":       "is no address",
		top + "\na,192.0.2.1,x":            "more cells than the header",
		with("Notes", "\"open\nb,x"):       ":2: a quote is out of place",
		with("Boot MAC", "5.254E+11"):      "is not the MAC",
		with("Disk Serial", "1.234E+15"):   "rounded by the spreadsheet",
		with("Disk Min GiB", "12.000"):     "is no size",
		with("Disk Device", "sda"):         "is no device",
		with("Zone", "Rack 1"):             "cannot be a label's value",
		with("Labels,Label a", "a=1,2"):    "gives the label a a second value",
		with("Boot Method", "USB"):         "write PXE or VirtualMedia",
		top + strings.Repeat("\na b,", 15): "and 10 more",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAPlaceholderIsNoValue(t *testing.T) {
	for row, want := range map[string]string{
		"TBD":                     "neither an IP address nor a full name",
		"n/a":                     "neither an IP address nor a full name",
		"192.0.2.1/255.255.255.0": "a netmask",
		"192.0.2.1,-":             "names no disk",
		"192.0.2.1,N/A":           "names no disk",
		"192.0.2.1,#REF!":         "names no disk",
	} {
		_, err := read("Name,BMC Address,Disk Model\na," + row)
		assert.ErrorContains(t, err, want, row)
	}
	_, err := read("Name,BMC Address\na,https://bmc-1")
	assert.NoError(t, err, "a proxy or a hosts file may know a short name")
}

func TestNoMessageHasAPassword(t *testing.T) {
	for _, text := range []string{
		"Name,BMC Address\na,https://admin:hunter2@192.0.2.1",
		"Name,BMC Address\na,192.0.2.1/?password=hunter2",
		"Name,BMC Address,Boot MAC,Password\na,192.0.2.1,hunter2",
		"a,192.0.2.1,hunter2",
	} {
		_, err := read(text)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheLimits(t *testing.T) {
	text := []byte("Name,BMC Address\n")
	for i := range MaxRows {
		text = fmt.Appendf(text, "n%d,bmc.example.com/redfish/v1/Systems/%[1]d\n", i)
	}
	sheet, err := read(string(text))
	require.NoError(t, err)
	assert.Len(t, sheet.Rows, MaxRows)
	_, err = read(string(text) + "last,192.0.2.1")
	assert.ErrorContains(t, err, "more than 10000 servers")
	_, err = read(strings.Repeat("\n", MaxSize+1))
	assert.ErrorContains(t, err, "larger than 8 MiB")
}
