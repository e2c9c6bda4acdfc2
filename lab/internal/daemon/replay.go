package daemon

import (
	"context"
	"fmt"
	"io"

	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/bmcproxy"
)

// startReplays puts each host's recording in front of its BMC, for as long as the lab runs.
func (d *daemon) startReplays(ctx context.Context) error {
	loaded := map[string]*recording.Recording{}
	for _, host := range d.hosts {
		if host.recording == "" {
			continue
		}
		var (
			replay bmcproxy.Replay
			err    error
		)
		if loaded[host.recording] == nil {
			loaded[host.recording], err = recording.Load(host.recording)
		}
		if err == nil {
			replay.Replay, err = recording.NewReplay(loaded[host.recording])
		}
		if err == nil {
			replay.Log, err = d.openBMCLog(host)
		}
		if err != nil {
			return fmt.Errorf("%s cannot replay %s: %w", host.Name, host.recording, err)
		}
		host.replay = &replay
	}
	if len(loaded) == 0 {
		return nil
	}
	return d.setFirewall(ctx)
}

// openBMCLog returns where to add lines to the log of a host's BMC.
func (d *daemon) openBMCLog(host *host) (io.Writer, error) {
	if host.simulated {
		return d.simLog("bmc", host, d.monitor.BMCLine), nil
	}
	return process.OpenLog(d.paths.Log("bmc-" + host.Name))
}

// replayed returns what an operator must add to the address and to the PhysicalHost for the recorded BMC.
func (h *host) replayed() (addressPath, bootMAC string) {
	if h.replay == nil {
		return "", ""
	}
	if h.replay.NICs() < len(h.NICs) {
		bootMAC = h.bootNIC().MAC.String()
	}
	return h.replay.AddressPath(), bootMAC
}
