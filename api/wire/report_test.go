package wire_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
)

const everyField = `{"manufacturer":"Dell Inc.","model":"R640 <é>","serialNumber":"7XK","firmwareVersion":"2.1","bootModeDetected":"UEFI",
"systemUUID":"4c4c4544-0037","features":["disk-choice"],"targetDisk":"sda","targetDiskError":"none",
"cpus":[{"id":"0","vendor":"Intel","model":"Xeon","cores":8,"threads":16,"frequency":"2.1GHz"}],
"memory":[{"id":"A1","type":"DDR4","capacity":"32GiB","speed":"2666MHz"}],
"disks":[{"name":"sda","model":"PERC","sizeGB":480,"type":"SSD","serialNumber":"S1","wwn":"0x5000","stableNames":["/dev/disk/by-id/a"],"contents":"blank","shared":true}],
"nics":[{"name":"eno1","macAddress":"52:54:00:00:00:01","driver":"igb","speed":"1Gbps","ipAddresses":["127.0.0.5","::1"]}]}`

func encode(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

func TestParseReport(t *testing.T) {
	for body, want := range map[string]string{
		everyField:                     everyField,
		"\ufeff" + everyField + "\r\n": everyField,
		`{"namespace":"ns","hostName":"h","timestamp":1,"gpus":[{}],"cpus":[{"cache":{}}]}`:       `{"cpus":[{}]}`,
		`{"model":null,"cpus":null,"disks":[],"nics":[{"ipAddresses":null}]}`:                     `{"nics":[{}]}`,
		`{"model":"a\u0000\u001b[2J\u007f\u0085\u202eb"}`:                                         `{"model":"a[2Jb"}`,
		`{"model":"x` + strings.Repeat("é", 200) + `"}`:                                           `{"model":"x` + strings.Repeat("é", 127) + `"}`,
		`{"features":["a\n"],"disks":[{"wwn":"\tb","contents":"c\u001b","stableNames":["d\r"]}]}`: `{"features":["a"],"disks":[{"wwn":"b","contents":"c","stableNames":["d"]}]}`,
	} {
		report, whole, err := wire.ParseReport([]byte(body))
		require.NoError(t, err, body)
		assert.True(t, whole, body)
		assert.JSONEq(t, want, string(encode(t, report)))
	}
	for _, body := range []string{
		"", "null", "[]", "{", "{}{}", `{"model":1}`, `{"cpus":{}}`, `{"cpus":"x"}`, `{"disks":[1]}`,
		`{"cpus":[{"cores":"four"}]}`, `{"disks":[{"sizeGB":3000000000}]}`, `{"nics":[{"ipAddresses":[1]}]}`,
	} {
		_, _, err := wire.ParseReport([]byte(body))
		assert.ErrorIs(t, err, wire.ErrMalformedReport, body)
	}
}

func TestALargeServersReportIsKeptWhole(t *testing.T) {
	var large wire.Report
	for i := range 1000 {
		id := fmt.Sprint(i)
		large.Disks = append(large.Disks, wire.Disk{
			Name: "/dev/nvme" + id + "n1", Model: "SAMSUNG MZQL215THBLA-00A07", SizeGB: 15360, Type: "NVMe", SerialNumber: "S6EYNE0R80" + id,
		})
		large.NICs = append(large.NICs, wire.NIC{
			Name: "enp129s0f0v" + id, MACAddress: "52:54:00:00:00:01", Driver: "mlx5_core", Speed: "100Gbps",
			IPAddresses: []string{"127.100.100.100/24", "fe80::5054:ff:fe00:1/64"},
		})
		if i < 384 {
			large.Memory = append(large.Memory, wire.Memory{ID: "CPU1_DIMM_A" + id, Type: "DDR5", Capacity: "128GiB", Speed: "4800MHz"})
			large.CPUs = append(large.CPUs, wire.CPU{
				ID: id, Vendor: "GenuineIntel", Model: "Intel(R) Xeon(R) Platinum 8490H", Cores: 60, Threads: 120, Frequency: "1900MHz",
			})
		}
	}
	report, whole, err := wire.ParseReport(encode(t, large))
	require.NoError(t, err)
	assert.True(t, whole)
	assert.Equal(t, large, report)
}

func TestAReportIsNotAmplified(t *testing.T) {
	fill := func(before, repeated, after string) string {
		return before + strings.Repeat(repeated, (wire.MaxReportSize-len(before+after))/len(repeated)) + after
	}
	escaped := `"` + strings.Repeat("<", 256) + `"`
	list := "[" + strings.Repeat(`{"id":`+escaped+`,"name":`+escaped+`},`, 400) + "{}]"
	for name, c := range map[string]struct {
		body      string
		shortened bool
	}{
		"empty entries":   {fill(`{"cpus":[`, "{},", "{}]}"), true},
		"empty addresses": {fill(`{"nics":[{"ipAddresses":[`, `"",`, `""]}]}`), true},
		"empty names":     {fill(`{"disks":[{"stableNames":[`, `"",`, `""]}]}`), true},
		"empty features":  {fill(`{"features":[`, `"",`, `""]}`), true},
		"many lists":      {fill(`{"nics":[`, `{"ipAddresses":[""]},`, "{}]}"), true},
		"a repeated key":  {fill("{", `"cpus":[`+strings.Repeat("{},", 999)+"{}],", `"model":""}`), false},
		"one long text":   {fill(`{"model":"`, "<", `"}`), false},
		"invalid UTF-8":   {fill(`{"model":"`, "\xff", `"}`), false},
		"escaped texts": {fmt.Sprintf(`{"manufacturer":%[1]s,"model":%[1]s,"serialNumber":%[1]s,"firmwareVersion":%[1]s,"bootModeDetected":%[1]s,
			"systemUUID":%[1]s,"targetDisk":%[1]s,"targetDiskError":%[1]s,"features":[%[1]s,%[1]s],
			"cpus":%[2]s,"memory":%[2]s,"disks":%[2]s,"nics":%[2]s}`, escaped, list), true},
	} {
		body := []byte(c.body)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report, whole, err := wire.ParseReport(body)
		runtime.ReadMemStats(&after)

		require.NoError(t, err, name)
		assert.Equal(t, c.shortened, !whole, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16*wire.MaxReportSize), name)
		assert.LessOrEqual(t, len(encode(t, report)), wire.MaxParsedReportSize, name)
	}
}

// plain reports whether all texts in a decoded JSON value are short and printable.
func plain(value any) bool {
	ok := true
	switch value := value.(type) {
	case string:
		return len(value) <= 256 && utf8.ValidString(value) && !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) })
	case []any:
		for _, entry := range value {
			ok = ok && plain(entry)
		}
	case map[string]any:
		for _, field := range value {
			ok = ok && plain(field)
		}
	}
	return ok
}

func FuzzParseReport(f *testing.F) {
	for _, seed := range []string{
		everyField, "{}", "null", `{"CPUS":[null,{"cores":-1}],"nics":[{"ipAddresses":[null]}]}`,
		`{"model":"\u0000\ud800<` + "\xff" + `"}`, `{"disks":[{}],"disks":7}`, `{"x":[[[[{"y":1e999}]]]]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		report, _, err := wire.ParseReport(body)
		var reference wire.Report
		decodes := json.Unmarshal(body, &reference) == nil && strings.HasPrefix(strings.TrimSpace(string(body)), "{")
		if err != nil {
			require.Same(t, wire.ErrMalformedReport, err)
			require.False(t, decodes, "encoding/json takes it")
			return
		}

		stored := encode(t, report)
		require.LessOrEqual(t, len(stored), wire.MaxParsedReportSize)
		var tree any
		require.NoError(t, json.Unmarshal(stored, &tree))
		require.True(t, plain(tree), "%s", stored)
		if decodes {
			require.LessOrEqual(t, len(report.Disks), len(reference.Disks))
		}

		again, whole, err := wire.ParseReport(stored)
		require.NoError(t, err)
		require.True(t, whole)
		require.Equal(t, report, again)
	})
}
