package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLabIsOnOneTaggedVLAN(t *testing.T) {
	const addresses, packet = "DDDDDDSSSSSS", "\x08\x00packet"
	assert.Equal(t, addresses+"\x81\x00\x00\x64"+packet, string(addTag([]byte(addresses+packet))))
	assert.Equal(t, addresses+packet, string(removeTag([]byte(addresses+"\x81\x00\xa0\x64"+packet))), "with a priority")

	assert.Nil(t, removeTag([]byte(addresses+"\x81\x00\x00\x65"+packet)), "another VLAN")
	assert.Nil(t, removeTag([]byte(addresses+"\x08\x00\x00\x64"+packet)), "no tag")
	assert.Nil(t, removeTag([]byte(addresses+"\x81\x00")))
	assert.Nil(t, addTag([]byte("short")))
}

func TestRulesSealTheDataNetwork(t *testing.T) {
	assert.Equal(t, []string{"ct direction reply accept", "ip daddr 10.80.0.1 icmp type echo-request accept", "counter reject"},
		rulesByHook(rules())[`iifname "data0" oifname "data0" accept`])
}
