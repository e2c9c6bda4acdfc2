package access

import (
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

// covers is the rule for one valid entry, written a second time and with another parser.
func covers(entry, host string) bool {
	ip := net.ParseIP(host)
	if _, network, err := net.ParseCIDR(entry); err == nil {
		return ip != nil && network.Contains(ip)
	}
	if listed := net.ParseIP(entry); listed != nil || ip != nil {
		return listed.Equal(ip)
	}
	labels := func(name string) []string { return strings.Split(strings.ToLower(strings.TrimSuffix(name, ".")), ".") }
	wanted, got := labels(entry), labels(host)
	if wanted[0] == "*" && len(got) >= len(wanted) {
		wanted, got = wanted[1:], got[len(got)-len(wanted)+1:]
	}
	return slices.Equal(wanted, got)
}

func FuzzAllowList(f *testing.F) {
	for _, seed := range [][2]string{
		{"10.0.0.5", "::ffff:10.0.0.5"},
		{"10.0.0.0/8,\r\n2001:db8::/32,", "2001:db8::1"},
		{"\uFEFFBMC.example.com.", "bmc.example.com"},
		{"*.bmc.example.com", "a.b.bmc.example.com."},
		{"*.bmc.example.com", "xbmc.example.com"},
		{"10.0.0.0/24", "10.0.0.5.nip.io"},
		{"bmc.lab *.co.uk", "bmc.lab"},
		{"0.0.0.0/0", "10.0.0.5"},
		{"fe80::/64", "fe80::1%eth0"},
	} {
		f.Add(seed[0], seed[1])
	}
	plainHost := regexp.MustCompile(`^[0-9A-Za-z.:-]+$`)
	plainError := regexp.MustCompile(`^(it is missing or empty|entry \d+ (is|has) [ -~]{1,100})$`)

	f.Fuzz(func(t *testing.T, text, host string) {
		list, err := parseAllowList(text)
		if err != nil {
			assert.False(t, list.allows(host), "a void list allows nothing")
			assert.Regexp(t, plainError, err.Error())
			return
		}
		entries := strings.Fields(strings.NewReplacer(",", " ", "\uFEFF", " ").Replace(text))
		if list.allows(host) {
			assert.Regexp(t, plainHost, host)
			assert.True(t, slices.ContainsFunc(entries, func(entry string) bool { return covers(entry, host) }), "no entry covers the host")
		}
		for _, entry := range entries {
			inside, _, _ := strings.Cut(strings.Replace(entry, "*", "a", 1), "/")
			assert.True(t, list.allows(inside) || len(inside) > validation.DNS1123SubdomainMaxLength, entry)
		}
		for _, network := range list.networks {
			assert.GreaterOrEqual(t, network.Bits(), network.Addr().BitLen()/4, "a network is too wide")
		}

		slices.Reverse(entries)
		again, err := parseAllowList(strings.ToUpper(strings.Join(entries, " ,\r\n")))
		require.NoError(t, err)
		assert.Equal(t, list.allows(host), again.allows(host), "order, case and separators do not matter")

		_, err = parseAllowList(text + ",*.com")
		assert.Error(t, err, "one bad entry makes the list invalid")
	})
}
