package sim

import (
	"context"
	"errors"
	"net"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/nocloud"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/node"
)

// install puts an image's system on the node's disk, and reports whether the image has one.
func (s *Server) install(ctx context.Context, digest string, params wire.Params, userData []byte) (bool, error) {
	system, err := s.config.System(ctx, digest)
	if system == "" || err != nil {
		return false, err
	}
	return true, s.Node.Install(system, nocloud.MetaData(params), userData)
}

// runOS lasts for as long as the system on the disk runs.
func (s *Server) runOS(boot context.Context) {
	if !s.image().runs || s.diskFailed.Load() {
		return
	}
	current := func() bool { return boot.Err() == nil }
	switch end, err := s.Node.Run(boot); {
	case err != nil:
		s.config.Console.Println("sim: the OS has failed: " + err.Error())
	case end == node.Rebooted:
		s.host.BMC.Restart(current)
	case end == node.PoweredOff:
		s.host.BMC.PowerOff(current)
	}
}

// Hang kills a node's container, and leaves the host on. From outside that is a kernel that
// hangs. A frozen container could not be killed along with its lab.
func (s *Server) Hang(context.Context) error {
	s.host.Hang()
	return nil
}

func (s *Server) checkDisk() error {
	if s.diskFailed.Load() {
		return errors.New("cannot write " + osDiskName + ": input/output error")
	}
	return nil
}

// SetDiskFailed also hangs an OS that runs from the disk.
func (s *Server) SetDiskFailed(_ context.Context, failed bool) error {
	if s.diskFailed.Store(failed); failed && s.Node.Runs() {
		s.host.Hang()
	}
	return nil
}

// erase is called when half of a disk is erased.
func (s *Server) erase(boot context.Context, disk string, report func(int64) error) error {
	if err := s.pass(boot, disk, report); err != nil || disk != osDiskName {
		return err
	}
	if err := s.checkDisk(); err != nil {
		return err
	}
	return s.Node.Wipe()
}

// dial is for iPXE and the inspector, which are parts of this process.
func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := s.Node.ReturnAddress(); err != nil {
		return nil, err
	}
	return s.dialer.DialContext(ctx, network, address)
}
