// Package sim makes a simhost.Host one of a lab's servers: it gives it addresses,
// a BMC that can be killed, a disk and logs.
package sim

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/felixge/httpsnoop"
	"github.com/google/uuid"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/bmcproxy"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/node"
	"github.com/beskar7-lab/beskar7/vms"
)

// lag is how long the slow quirks take: a twentieth of what they do on a real BMC.
const lag = time.Second

// Config describes a server.
type Config struct {
	// Spec has its name, its BMC and the hardware that it reports.
	vms.Spec
	// Address and the BMC's must be local ones.
	Address     netip.Addr
	Quirks      []fakebmc.Quirk
	Certificate tls.Certificate

	Console, BMCLog Log
	Lease           func(context.Context) (simhost.Lease, error)
	AwaitDHCP       func(context.Context) error
	// IsTiny knows the digest of the tiny OS, whose lines it can print.
	IsTiny func(digest string) bool
	// System returns the directory from which an image runs as a container, or "" if it
	// cannot on this host. NodeDir is for what that container writes.
	System  func(ctx context.Context, digest string) (string, error)
	NodeDir string
	// OnPower is as for vms.Server.WatchPower, and must not call the Server.
	OnPower func(power vms.Power, rebooted bool)
}

// Server is a simulated host. vms.Server explains its methods.
type Server struct {
	stall
	Node       *node.Node
	diskFailed atomic.Bool

	config Config
	host   *simhost.Host
	dialer net.Dialer
	on     atomic.Bool
	disk   atomic.Pointer[disk]
	data   atomic.Pointer[DataDisk]

	mu sync.Mutex
	// listener is nil while the BMC is dead.
	listener net.Listener
}

// Start returns a server that is off, when its BMC listens. It runs until ctx ends.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, dialer: net.Dialer{LocalAddr: &net.TCPAddr{IP: config.Address.AsSlice()}, Timeout: 30 * time.Second}}
	s.disk.Store(&disk{})
	serial, mac := strings.ToUpper(config.Name), config.NICs[0].MAC.String()
	id := uuid.NewSHA1(uuid.NameSpaceURL, []byte("b7lab:"+config.Name)).String()
	s.Node = &node.Node{Name: config.Name, UUID: id, Dir: config.NodeDir, Address: config.Address, MAC: config.NICs[0].MAC, Screen: rawLog(config.Console.Path), Console: config.Console.Take}
	bmcDialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: config.BMC.Address.Addr().AsSlice()}, Timeout: s.dialer.Timeout}
	s.host = simhost.New(ctx, simhost.Config{
		BMC: fakebmc.Config{
			Username: config.BMC.Username, Password: config.BMC.Password, UUID: id, SerialNumber: serial, NICs: []fakebmc.NIC{{MAC: mac}},
			Quirks: config.Quirks, Lag: lag, OnPower: s.onPower, OnButton: s.Node.Shutdown, NoRequestLog: true, Media: &fakebmc.Media{},
		},
		Report: wire.Report{
			SerialNumber: serial,
			SystemUUID:   id,
			CPUs:         []wire.CPU{{Cores: int32(config.Cores)}},
			Memory:       []wire.Memory{{Capacity: fmt.Sprint(config.MemoryMiB, "MiB")}},
			Disks:        []wire.Disk{{Name: osDiskName, SerialNumber: "D0-" + config.Name, SizeGB: int32(int64(config.Disks[0].SizeGiB) << 30 / 1e9)}},
			NICs:         []wire.NIC{{MACAddress: mac, IPAddresses: []string{config.Address.String()}}},
		},
		Amend: s.addDataDiskTo, Erase: s.erase,
		DialMedia: bmcDialer.DialContext, AwaitDHCP: config.AwaitDHCP,
		Dial: s.dial, Lease: config.Lease, Write: s.write, Disk: s.startDisk, OS: s.runOS, Console: config.Console.Println,
	})
	context.AfterFunc(ctx, s.KillBMC)
	return s, s.StartBMC(ctx)
}

func (s *Server) onPower(source string) {
	if wasOn := s.on.Swap(source != ""); source == "" {
		s.config.OnPower(vms.PowerOff, false)
	} else {
		s.config.OnPower(vms.PowerOn, wasOn)
	}
}

func (s *Server) Power() vms.Power {
	if s.on.Load() {
		return vms.PowerOn
	}
	return vms.PowerOff
}

func (s *Server) CutPower(context.Context) error {
	s.host.BMC.CutPower()
	return nil
}

func (s *Server) PowerOn(context.Context) error {
	s.host.BMC.PowerOn()
	return nil
}

func (s *Server) Reset(context.Context) error {
	s.host.BMC.Restart(func() bool { return true })
	return nil
}

func (s *Server) Type(keys io.Reader) error {
	_, err := io.Copy(s.Node, keys)
	return err
}

func (s *Server) BootFromNetwork(context.Context) error {
	s.host.BMC.BootFromNetwork()
	return nil
}

func (s *Server) HasMedium(context.Context) (bool, error) { return s.host.BMC.Medium() != "", nil }

func (s *Server) BMCPassword() string { return s.host.BMC.Password() }

func (s *Server) SetBMCPassword(password string) error {
	s.host.BMC.SetPassword(password)
	return nil
}

// BMCURL picks the system where the BMC has two, as an operator must.
func (s *Server) BMCURL() string {
	url := "https://" + s.config.BMC.Address.String()
	if slices.Contains(s.config.Quirks, fakebmc.GPUBoard) {
		url += fakebmc.SystemPath
	}
	return url
}

func (s *Server) BMCHealthy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listener != nil
}

func (s *Server) KillBMC() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		_ = s.listener.Close()
		s.listener = nil
	}
}

func (s *Server) StartBMC(ctx context.Context) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.config.BMC.Address.String())
	if err != nil {
		return fmt.Errorf("starting the BMC of %s: %w", s.config.Name, err)
	}
	s.listener = listener
	go func() {
		_ = bmcproxy.ServeTLS(listener, func() *tls.Certificate { return &s.config.Certificate }, s.serveBMC) // KillBMC ends it.
	}()
	return nil
}

// serveBMC logs a request before its answer is sent, so that the monitor has it before
// the provider can act on that.
func (s *Server) serveBMC(w http.ResponseWriter, r *http.Request) {
	s.config.BMCLog.Println(bmcproxy.LogLine(r, httpsnoop.CaptureMetrics(s.host.BMC, w, r).Code))
}

// Quirks returns those of a simulated host, which are the same in every lab. Every
// fifth host, from the first, has none. The others have up to three, and a few
// dozen hosts have every quirk among them.
func Quirks(host int) []fakebmc.Quirk {
	const plainEvery = 5
	if host%plainEvery == 0 {
		return nil
	}
	// One would hold up each probe, and the other needs connections that stay open.
	all := slices.DeleteFunc(fakebmc.Quirks(), func(q fakebmc.Quirk) bool { return q == fakebmc.HungNIC || q == fakebmc.DropsConnections })
	quirks := []fakebmc.Quirk{all[(host-host/plainEvery-1)%len(all)]}
	random := rand.NewPCG(uint64(host), 0)
	for range 2 {
		if q := all[random.Uint64()%uint64(len(all))]; !slices.Contains(quirks, q) && !slices.ContainsFunc(quirks, q.Excludes) {
			quirks = append(quirks, q)
		}
	}
	return quirks
}

// Log is a file, and one reader who gets each line at once. The file is open only
// during a write, since a lab may have thousands.
type Log struct {
	Path string
	Take func(line string)
}

// Println adds a line.
func (l Log) Println(line string) {
	fmt.Fprintln(rawLog(l.Path), line)
	l.Take(line)
}

// rawLog is the path of a Log, whose reader is not told of a write. No write fails.
type rawLog string

func (l rawLog) Write(text []byte) (int, error) {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.Write(text)
	}
	if err != nil {
		log.Print(err)
	}
	return len(text), nil
}

// Write adds one whole line.
func (l Log) Write(line []byte) (int, error) {
	l.Println(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
