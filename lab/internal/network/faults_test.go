package network

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// rulesByHook gives the rules of each chain under its type and hook.
func rulesByHook(rules string) map[string][]string {
	chains := map[string][]string{}
	for _, chain := range strings.Split(rules, "chain ")[1:] {
		body, _, _ := strings.Cut(chain, "\n\t}")
		lines := strings.Split(body, "\n\t\t")
		hook, _, _ := strings.Cut(lines[1], " priority")
		chains[hook] = lines[2:]
	}
	return chains
}

func TestFaultsHitOnlyTheirBMCsAndSpareTheLab(t *testing.T) {
	faults := Faults{Dropped: []netip.Addr{BMCAddress(0).Addr(), BMCAddress(1).Addr()}, Diverted: []netip.Addr{BMCAddress(2).Addr()}}
	faults.Unplugged = []netip.Addr{SimAddress(250)}
	const others = "ip saddr != 127.0.0.0/8 "
	divert := []string{others + "ip daddr 10.78.0.102 tcp dport 443 dnat to 10.78.0.102:8443"}
	assert.Equal(t, map[string][]string{
		"type filter hook output":  {"ip saddr 10.77.129.1 drop"},
		"type filter hook input":   {"ip daddr 10.77.129.1 drop", others + "ip daddr 10.78.0.100 drop", others + "ip daddr 10.78.0.101 drop"},
		"type nat hook prerouting": divert,
		"type nat hook output":     divert,
	}, rulesByHook(faults.rules()))
}

func TestNoFaultsReplaceTheEarlierOnes(t *testing.T) {
	rules := Faults{}.rules()
	assert.Regexp(t, "^table ip b7lab-faults\ndelete table ip b7lab-faults\ntable ip b7lab-faults {", rules)
	assert.Equal(t, map[string][]string{
		"type filter hook input": {}, "type filter hook output": {}, "type nat hook prerouting": {}, "type nat hook output": {},
	}, rulesByHook(rules))
}
