// Package vms runs virtual servers that look like real ones from outside: each
// is a libvirt domain that boots from the network, a virtual CD or its disk, and has a
// Redfish BMC of its own.
//
// A Rack needs root. It creates tap devices and listens in the caller's network
// namespace, and shares nothing with a libvirt that the host may be running.
package vms

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/vms/internal/bmc"
	"github.com/beskar7-lab/beskar7/vms/internal/hypervisor"
)

// Accel is a way of running a guest's instructions.
type Accel string

// The accelerators. TCG emulates the processor, and is many times slower.
const (
	KVM Accel = "KVM"
	TCG Accel = "TCG"
)

// SteadyKernelArgs make Linux boot under TCG however busy the machine is, for a
// guest that needs neither a second processor nor precise timers.
//
// With one processor, none can run code that another is patching, of which QEMU 7.2
// may keep a stale translation for good. With the HPET as clock and periodic tick,
// nothing rests on a calibration, which is far off if QEMU stalls in the middle.
// The self-tests of ciphers only cost time.
const SteadyKernelArgs = "maxcpus=1 no_timer_check nolapic_timer nohz=off highres=off clocksource=hpet cryptomgr.notests"

// Accelerator says how this machine runs servers. It needs no root.
func Accelerator() Accel {
	if kvmWorks(os.DirFS("/")) {
		return KVM
	}
	return TCG
}

var virtualisationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)

// kvmWorks reports whether the machine with this root file system can run
// guests under KVM. The device alone does not show that: some virtual machines
// have one whose guests hang, and their processors lack the flag.
func kvmWorks(root fs.FS) bool {
	if _, err := fs.Stat(root, "dev/kvm"); err != nil {
		return false
	}
	cpus, err := fs.ReadFile(root, "proc/cpuinfo")
	return err == nil && virtualisationFlag.Match(cpus)
}

// Config says where a Rack finds and keeps things. All paths are absolute.
type Config struct {
	// Dir is for disks, keys and sockets. Start creates it if need be, and the
	// caller removes it.
	Dir string
	// LogDir gets libvirtd.log, and console-NAME.log and bmc-NAME.log for each
	// server.
	LogDir string
	// FirmwareDir is what Firmware returned.
	FirmwareDir string
	// SushyPython is a Python interpreter that can import sushy_tools and libvirt.
	SushyPython string
	// FactoryCertificates gives each BMC a self-signed certificate that has expired and
	// does not name its address. CA then signs none of them.
	FactoryCertificates bool
}

func (c Config) validate() error {
	for _, path := range []string{c.Dir, c.LogDir, c.FirmwareDir, c.SushyPython} {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("each path of a rack must be absolute, and %q is not", path)
		}
	}
	if _, err := os.Stat(c.SushyPython); err != nil {
		return fmt.Errorf("no Python for sushy-emulator (%w); `b7lab doctor` names the remedy", err)
	}
	return c.checkFirmware(biosFile, nicROMFile)
}

const caName = "Beskar7 Lab BMC CA"

// Rack is a private libvirtd and the servers that it runs.
type Rack struct {
	config     Config
	kvm        bool
	authority  *ca.Authority
	hypervisor *hypervisor.Hypervisor

	mu sync.Mutex
	// servers has a nil entry for a name whose Add is under way.
	servers map[string]*Server
}

// Start starts an empty rack. ctx limits only the start.
func Start(ctx context.Context, config Config) (*Rack, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(config.Dir, 0o700), os.MkdirAll(config.LogDir, 0o755)); err != nil {
		return nil, err
	}
	newAuthority := ca.New
	if config.FactoryCertificates {
		newAuthority = ca.NewFactory
	}
	authority, err := newAuthority(caName)
	if err != nil {
		return nil, err
	}
	h, err := hypervisor.Start(ctx, filepath.Join(config.Dir, "libvirt"), filepath.Join(config.LogDir, "libvirtd.log"))
	if err != nil {
		return nil, err
	}
	return &Rack{
		config:     config,
		kvm:        Accelerator() == KVM,
		authority:  authority,
		hypervisor: h,
		servers:    map[string]*Server{},
	}, nil
}

// CA returns, as PEM, the certificate that signs those of all the rack's BMCs.
func (r *Rack) CA() []byte { return r.authority.PEM() }

// ClientConfig returns the settings of a client that trusts only the rack's BMCs.
func (r *Rack) ClientConfig() *tls.Config { return r.authority.ClientConfig() }

// Certificate returns one that CA has signed, for a service that stands in for
// a BMC at address.
func (r *Rack) Certificate(address netip.Addr) (tls.Certificate, error) {
	return r.authority.Certificate(address.String())
}

// ForeignCertificate returns one for address that nobody trusts.
func ForeignCertificate(address netip.Addr) (tls.Certificate, error) {
	untrusted, err := ca.New(caName)
	if err != nil {
		return tls.Certificate{}, err
	}
	return untrusted.Certificate(address.String())
}

// Add creates a server with empty disks, and returns when its BMC answers. The
// server is off. Several calls may run at once.
func (r *Rack) Add(ctx context.Context, spec Spec) (*Server, error) {
	if err := spec.validate(); err != nil {
		return nil, fmt.Errorf("server %q: %w", spec.Name, err)
	}
	r.mu.Lock()
	_, taken := r.servers[spec.Name]
	if !taken {
		r.servers[spec.Name] = nil
	}
	r.mu.Unlock()
	if taken {
		return nil, fmt.Errorf("the rack has a server named %q already", spec.Name)
	}

	server, err := r.build(ctx, spec)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		delete(r.servers, spec.Name)
		return nil, fmt.Errorf("server %s: %w", spec.Name, err)
	}
	r.servers[spec.Name] = server
	return server, nil
}

func (r *Rack) build(ctx context.Context, spec Spec) (*Server, error) {
	if err := r.config.checkFirmware(spec.firmware()...); err != nil {
		return nil, err
	}
	dir := filepath.Join(r.config.Dir, "servers", spec.Name)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	machine := r.machine(spec, dir)
	domain, err := r.hypervisor.Define(ctx, machine)
	if err != nil {
		return nil, err
	}
	emulator, err := bmc.Start(ctx, bmc.Config{
		Python:     r.config.SushyPython,
		Dir:        filepath.Join(dir, "bmc"),
		Log:        filepath.Join(r.config.LogDir, "bmc-"+spec.Name+".log"),
		LibvirtURI: r.hypervisor.URI(),
		SystemID:   machine.UUID(),
		Address:    spec.BMC.Address,
		Username:   spec.BMC.Username,
		Password:   spec.BMC.Password,
		Authority:  r.authority,

		SecureNVRAM: filepath.Join(r.config.FirmwareDir, secureNVRAMFile),
	})
	if err != nil {
		return nil, errors.Join(err, domain.Remove())
	}
	return &Server{domain: domain, bmc: emulator, disks: machine.Disks}, nil
}

func (r *Rack) machine(spec Spec, dir string) hypervisor.Machine {
	machine := hypervisor.Machine{
		Name:       spec.Name,
		KVM:        r.kvm,
		Cores:      spec.Cores,
		MemoryMiB:  spec.MemoryMiB,
		BIOS:       filepath.Join(r.config.FirmwareDir, biosFile),
		ConsoleLog: filepath.Join(r.config.LogDir, "console-"+spec.Name+".log"),
	}
	if spec.UEFI {
		machine.BIOS = filepath.Join(r.config.FirmwareDir, uefiFile)
		machine.NVRAM = &hypervisor.NVRAM{Path: filepath.Join(dir, "nvram.fd"), Template: filepath.Join(r.config.FirmwareDir, spec.nvram())}
	}
	for i, disk := range spec.Disks {
		machine.Disks = append(machine.Disks, hypervisor.Disk{
			Path:  filepath.Join(dir, fmt.Sprintf("disk%d.raw", i)),
			Bytes: int64(disk.SizeGiB) << 30,
			Bus:   string(disk.Bus),
		})
	}
	for _, nic := range spec.NICs {
		machine.NICs = append(machine.NICs, hypervisor.NIC{
			MAC:    nic.MAC,
			Bridge: nic.Bridge,
			E1000:  nic.Model == ModelE1000,
			ROM:    filepath.Join(r.config.FirmwareDir, spec.rom(nic)),
		})
	}
	return machine
}

// Stop cuts the power of every server, and ends the BMCs and libvirtd. Call it
// after every Add has returned.
func (r *Rack) Stop() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	for _, server := range r.servers {
		if server != nil {
			server.bmc.Kill()
			errs = append(errs, server.domain.Remove())
		}
	}
	clear(r.servers)
	r.hypervisor.Stop()
	return errors.Join(errs...)
}
