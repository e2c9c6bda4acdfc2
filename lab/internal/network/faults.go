package network

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
)

// Faults says what becomes of some packets. Those that come to a BMC from a
// loopback address are the lab's own, and always get through.
type Faults struct {
	// Dropped BMCs get no packet.
	Dropped []netip.Addr
	// Diverted BMCs have their new connections sent to BMCProxyPort.
	Diverted []netip.Addr
	// Unplugged simulated hosts neither get nor send one.
	Unplugged []netip.Addr
}

// Apply replaces the earlier Faults, in one step.
func (f Faults) Apply(ctx context.Context) error {
	if err := requireLab(); err != nil {
		return err
	}
	return loadRules(ctx, f.rules())
}

func (f Faults) rules() string {
	var drop, divert, silence strings.Builder
	for _, host := range f.Unplugged {
		fmt.Fprintf(&drop, "\t\tip daddr %s drop\n", host)
		fmt.Fprintf(&silence, "\t\tip saddr %s drop\n", host)
	}
	for _, bmc := range f.Dropped {
		fmt.Fprintf(&drop, "\t\tip saddr != 127.0.0.0/8 ip daddr %s drop\n", bmc)
	}
	for _, bmc := range f.Diverted {
		fmt.Fprintf(&divert, "\t\tip saddr != 127.0.0.0/8 ip daddr %[1]s tcp dport %[2]d dnat to %[1]s:%[3]d\n", bmc, BMCPort, BMCProxyPort)
	}
	// A table must exist before it can be deleted.
	return fmt.Sprintf(`table ip b7lab-faults
delete table ip b7lab-faults
table ip b7lab-faults {
	chain blackhole {
		type filter hook input priority -20; policy accept;
%[1]s	}
	chain unplugged {
		type filter hook output priority -20; policy accept;
%[3]s	}
	chain from_clusters {
		type nat hook prerouting priority -110; policy accept;
%[2]s	}
	chain from_commands {
		type nat hook output priority -110; policy accept;
%[2]s	}
}
`, &drop, &divert, &silence)
}
