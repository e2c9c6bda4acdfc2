// Package simhost is a server that exists only in memory: a fake BMC, and behind
// it what firmware, iPXE and the inspector would do on the network. It calls the
// manager with the inspector's own client.
package simhost

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// Config describes a server.
type Config struct {
	// BMC's OnPower must not call the Host. Its first NIC is the one that boots.
	BMC    fakebmc.Config
	Report wire.Report
	// Amend, if set, may change a copy of Report at each inspection.
	Amend func(report *wire.Report, params wire.Params)

	// Dial makes every connection, from the server's own address.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Lease stands for DHCP, and is asked at each network boot.
	Lease func(ctx context.Context) (Lease, error)
	// StreamsMedia has the BMC read all of its medium as the server boots. Otherwise it
	// reads only the settings, at the insert. Both need BMC.Media, whose Fetch is set here.
	StreamsMedia bool
	// AwaitDHCP, if set, is called by an inspector whose medium gives it no network.
	AwaitDHCP func(ctx context.Context) error
	// DialMedia, if set, replaces Dial for the BMC's own connections.
	DialMedia func(ctx context.Context, network, address string) (net.Conn, error)
	// Write puts the image on the disk. Its error is reported as a failed deploy.
	Write func(ctx context.Context, params wire.Params, userData []byte) error
	// Erase, if set, is called when half of a disk is erased, and may wait there. report posts
	// how many of the order's bytes are done, and returns the manager's answer. An error
	// fails the erase, and leaves the disk half erased.
	Erase func(ctx context.Context, disk string, report func(done int64) error) error
	// Disk, if set, returns the lines that a start from the disk prints.
	Disk func() []string
	// OS, if set, is called after that, and may last for as long as the boot.
	OS func(boot context.Context)
	// Console, if set, gets what the server prints. Only Disk's lines can hold a secret.
	Console func(line string)
}

// Lease tells iPXE where the manager's first boot stage is, and whom to trust.
type Lease struct {
	// Netboot is a host:port, and CA a PEM.
	Netboot string
	CA      []byte
	// Retries is how often a boot that fails is tried again.
	Retries int
}

// Host is one server. Serve its BMC, and it does the rest when it is switched on.
type Host struct {
	BMC *fakebmc.BMC

	config Config
	ctx    context.Context

	mu sync.Mutex
	// halt cancels the current boot.
	halt    context.CancelFunc
	running sync.WaitGroup

	// contents has what the disks hold, by their names.
	contents map[string]Content
	features []string
	// networkData is what the manager gave for the last OS that was written.
	networkData []byte
	// downloaded is what the BMC last fetched at an insert, and mediumNetwork what the last medium that booted held.
	downloaded    download
	mediumNetwork []byte
}

// New returns a server that does nothing more once ctx has ended.
func New(ctx context.Context, config Config) *Host {
	h := &Host{config: config, ctx: ctx, halt: func() {}, contents: map[string]Content{}}
	h.SetFeatures(wire.FeatureDiskChoice, wire.FeatureErase, wire.FeatureOSData)
	config.BMC.OnPower = h.onPower
	if media := config.BMC.Media; media != nil {
		config.BMC.Media = new(*media)
		config.BMC.Media.Fetch = h.mount
	}
	h.BMC = fakebmc.New(config.BMC)
	return h
}

// SetFeatures gives the inspector of later boots only these features. It has all at first.
// Without wire.FeatureErase it is like the original's: it does not know wire.ModeErase, and
// asks for no order in wire.ModeClean.
func (h *Host) SetFeatures(features ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.features = features
}

// NetworkData returns what the manager gave for the last OS that was written, or nil if it gave none.
func (h *Host) NetworkData() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.networkData
}

func (h *Host) setNetworkData(data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.networkData = data
}

// Hang stops whatever the server runs, until its next boot. Its power stays as it is.
func (h *Host) Hang() {
	h.BMC.SetHung(true)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt()
}

// Wait returns when the server has nothing left to do.
func (h *Host) Wait() { h.running.Wait() }

func (h *Host) onPower(source string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.halt()
	if h.config.BMC.OnPower != nil {
		h.config.BMC.OnPower(source)
	}
	if source == "" {
		return
	}
	var ctx context.Context
	ctx, h.halt = context.WithCancel(h.ctx)
	h.running.Go(func() { h.boot(ctx, source) })
}

func (h *Host) boot(ctx context.Context, source string) {
	if source == fakebmc.BootNetwork {
		params, err := h.netboot(ctx)
		if err == nil {
			h.runInspector(ctx, params)
			return
		}
		h.printf(ctx, "iPXE: %v", err)
	}
	if source == fakebmc.BootMedium {
		settings, err := h.readMedium(ctx)
		if err == nil {
			h.runFromMedium(ctx, settings)
			return
		}
		h.printf(ctx, "firmware: cannot boot from the virtual CD: %v", err)
	}
	if h.config.Disk != nil {
		for _, line := range h.config.Disk() {
			h.printf(ctx, "%s", line)
		}
	}
	if h.config.OS != nil {
		h.config.OS(ctx)
	}
}

// printf writes to the console, unless the power is off.
func (h *Host) printf(ctx context.Context, format string, args ...any) {
	if h.config.Console != nil && ctx.Err() == nil {
		h.config.Console(fmt.Sprintf(format, args...))
	}
}
