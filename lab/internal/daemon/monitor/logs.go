package monitor

import (
	"context"
	"net/netip"
	"regexp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/runs"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// readInterval is how late the time of a console line can be.
const readInterval = 100 * time.Millisecond

var (
	// bmcRequest is a line of a BMC's log: time, client, method, path, status.
	bmcRequest = regexp.MustCompile(`^(\S+) (\S+) "([A-Z]+) (\S+) HTTP/[\d.]+" (\d{3}) `)
	// scriptSent is dnsmasq's line for the script that begins a network boot.
	scriptSent = regexp.MustCompile(`dnsmasq-tftp\[\d+\]: sent \S+\.ipxe to (\S+)$`)
	// loaderSent is its line for the iPXE that runs that script.
	loaderSent = regexp.MustCompile(`dnsmasq-tftp\[\d+\]: sent \S+/(?:ipxe\.pxe|snponly\.efi) to (\S+)$`)
)

// labAddress is the source of the requests that the lab itself sends to a BMC.
const labAddress = "127.0.0.1"

// ReadLogs reads the followed logs until ctx ends.
func (m *Monitor) ReadLogs(ctx context.Context) { wait.Until(m.logs.read, readInterval, ctx.Done()) }

// FollowConsole records each line of a host's console.
func (m *Monitor) FollowConsole(host, path string) {
	m.logs.follow(path, func(line string) { m.ConsoleLine(host, line) })
}

// ConsoleLine records one line of a console.
func (m *Monitor) ConsoleLine(host, line string) {
	event := journal.Event{Kind: journal.Console, Host: host, Text: line}
	m.Record(event)
	if invariant.StartsInspector(event) {
		m.DriverStarts(host)
	}
	if step, ok := runs.FromConsole(host, line); ok {
		m.Record(step)
	}
	m.Checker.Text(invariant.Text{Source: "the console of " + host, Host: host, Content: line, FromOS: fromOS(event)})
}

// FollowBMC records the requests in a BMC's log.
func (m *Monitor) FollowBMC(host, path string) {
	m.logs.follow(path, func(line string) { m.BMCLine(host, line) })
}

// BMCLine records one line of such a log.
func (m *Monitor) BMCLine(host, line string) {
	if found := bmcRequest.FindStringSubmatch(line); found != nil && found[2] != labAddress {
		at, _ := time.Parse(journal.TimeLayout, found[1]) // Without a time of its own it gets the present.
		status, _ := strconv.Atoi(found[5])               // It is three digits.
		event := journal.Event{Time: at, Kind: journal.BMC, Host: host, Value: found[3], Status: status, Text: found[3] + " " + found[4] + " " + found[5]}
		m.Record(event)
		// A command that runs in the lab reaches a BMC from that network, and the manager from another.
		if client, _ := netip.ParseAddr(found[2]); !network.BMCSubnet.Contains(client) {
			m.Checker.Write(event)
		}
	}
	m.Checker.Text(invariant.Text{Source: "the log of the BMC of " + host, Host: host, Content: line})
}

// Netboot records that a host has begun a network boot.
func (m *Monitor) Netboot(host string) {
	m.Record(journal.Event{Kind: journal.Netboot, Host: host, Text: "booting from the network"})
}

// FollowDHCP records the network boots of the hosts, given by the addresses of their first NICs.
func (m *Monitor) FollowDHCP(path string, hosts map[netip.Addr]string) {
	m.logs.follow(path, func(line string) {
		for pattern, sent := range map[*regexp.Regexp]func(string){scriptSent: m.Netboot, loaderSent: m.DriverStarts} {
			if found := pattern.FindStringSubmatch(line); found != nil {
				address, _ := netip.ParseAddr(found[1])
				if host := hosts[network.OtherNIC(address, 0)]; host != "" {
					sent(host)
				}
			}
		}
	})
}

// Search looks for secrets in the files that match pattern.
func (m *Monitor) Search(source, pattern string) {
	m.logs.follow(pattern, func(line string) { m.Checker.Text(invariant.Text{Source: source, Content: line}) })
}
