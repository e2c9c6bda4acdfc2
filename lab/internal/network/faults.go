package network

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
)

// BMCFaults says what becomes of the packets for some BMCs. Those that come from
// a loopback address are the lab's own, and always get through.
type BMCFaults struct {
	Dropped []netip.Addr
	// Diverted BMCs have their new connections sent to InterposerPort.
	Diverted []netip.Addr
}

// Apply replaces the earlier BMCFaults, in one step.
func (f BMCFaults) Apply(ctx context.Context) error {
	if err := requireLab(); err != nil {
		return err
	}
	return loadRules(ctx, f.rules())
}

func (f BMCFaults) rules() string {
	var drop, divert strings.Builder
	for _, bmc := range f.Dropped {
		fmt.Fprintf(&drop, "\t\tip saddr != 127.0.0.0/8 ip daddr %s drop\n", bmc)
	}
	for _, bmc := range f.Diverted {
		fmt.Fprintf(&divert, "\t\tip saddr != 127.0.0.0/8 ip daddr %[1]s tcp dport %[2]d dnat to %[1]s:%[3]d\n", bmc, BMCPort, InterposerPort)
	}
	// A table must exist before it can be deleted.
	return fmt.Sprintf(`table ip b7lab-faults
delete table ip b7lab-faults
table ip b7lab-faults {
	chain blackhole {
		type filter hook input priority -20; policy accept;
%[1]s	}
	chain from_clusters {
		type nat hook prerouting priority -110; policy accept;
%[2]s	}
	chain from_commands {
		type nat hook output priority -110; policy accept;
%[2]s	}
}
`, &drop, &divert)
}
