package witness

import (
	"context"
	"net/netip"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// readInterval is how late the time of a console line can be.
const readInterval = 100 * time.Millisecond

var (
	// bmcRequest is a line of a BMC's log: time, client, method, path, status.
	bmcRequest = regexp.MustCompile(`^(\S+) (\S+) "([A-Z]+) (\S+) HTTP/[\d.]+" (\d{3}) `)
	// scriptSent is dnsmasq's line for the script that begins a network boot.
	scriptSent = regexp.MustCompile(`dnsmasq-tftp\[\d+\]: sent \S+\.ipxe to (\S+)$`)
)

// labsOwn is the client of the requests that the lab itself sends to a BMC.
const labsOwn = "127.0.0.1"

// ReadLogs reads the followed logs until ctx ends.
func (w *Witness) ReadLogs(ctx context.Context) { wait.Until(w.logs.read, readInterval, ctx.Done()) }

// FollowConsole records each line of a host's console.
func (w *Witness) FollowConsole(host, path string) {
	w.logs.follow(path, func(line string) { w.ConsoleLine(host, line) })
}

// ConsoleLine records one.
func (w *Witness) ConsoleLine(host, line string) {
	event := journal.Event{Kind: journal.Console, Host: host, Text: line}
	w.Record(event)
	w.checker.Text(invariant.Text{Source: "the console of " + host, Host: host, Content: line, FromOS: fromOS(event)})
}

// FollowBMC records the requests in a BMC's log.
func (w *Witness) FollowBMC(host, path string) {
	w.logs.follow(path, func(line string) { w.BMCLine(host, line) })
}

// BMCLine records one line of such a log.
func (w *Witness) BMCLine(host, line string) {
	if found := bmcRequest.FindStringSubmatch(line); found != nil && found[2] != labsOwn {
		at, _ := time.Parse(journal.TimeLayout, found[1]) // Without a time of its own it gets the present.
		event := journal.Event{Time: at, Kind: journal.BMC, Host: host, Value: found[3], Text: found[3] + " " + found[4] + " " + found[5]}
		w.Record(event)
		// A command that runs in the lab reaches a BMC from that network, and the manager from another.
		if client, _ := netip.ParseAddr(found[2]); !network.BMCSubnet.Contains(client) {
			w.checker.Write(event)
		}
	}
	w.checker.Text(invariant.Text{Source: "the log of the BMC of " + host, Host: host, Content: line})
}

// Netboot records that a host has begun a network boot.
func (w *Witness) Netboot(host string) {
	w.Record(journal.Event{Kind: journal.Netboot, Host: host, Text: "booting from the network"})
}

// FollowDHCP records the network boots of the hosts, given by their addresses.
func (w *Witness) FollowDHCP(path string, hosts map[netip.Addr]string) {
	w.logs.follow(path, func(line string) {
		if found := scriptSent.FindStringSubmatch(line); found != nil {
			if address, _ := netip.ParseAddr(found[1]); hosts[address] != "" {
				w.Netboot(hosts[address])
			}
		}
	})
}

// Search looks for secrets in the files that match pattern.
func (w *Witness) Search(source, pattern string) {
	w.logs.follow(pattern, func(line string) { w.checker.Text(invariant.Text{Source: source, Content: line}) })
}
