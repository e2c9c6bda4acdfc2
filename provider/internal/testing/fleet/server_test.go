package fleet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/simhost"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/managertest"
)

var loopback = netip.MustParsePrefix("127.0.0.0/8")

// The addresses of the replicas' Service, which testEnv.dial stands for.
const (
	callbackService = "127.0.0.10:8082"
	netbootService  = "127.0.0.10:8083"
)

const bmcUser, bmcPassword = "admin", "correct horse"

const osDisk = "sda"

// server is a simulated one that answers at once, and writes its disk in no time.
type server struct {
	*simhost.Host
	name, bmcURL string
	address      netip.Addr

	mu sync.Mutex
	// written has the user data of each deploy.
	written []string
}

// The steps at which testEnv.pause is called.
const (
	beforeNetboot = "netboot"
	beforeMedium  = "medium"
	whileWriting  = "write"
)

func (s *testEnv) newServer(i int) *server {
	v := &server{name: fmt.Sprintf("host-%04d", i), address: netip.AddrFrom4([4]byte{127, 77, byte(i / 250), byte(1 + i%250)})}
	mac := fmt.Sprintf("52:54:00:00:%02x:%02x", i>>8, i&0xff)
	// Neighbours begin with different replicas, and each goes on to the next with each connection.
	var turn atomic.Int64
	turn.Store(int64(i))
	v.Host = simhost.New(s.t.Context(), simhost.Config{
		BMC: fakebmc.Config{
			Username: bmcUser, Password: bmcPassword, SerialNumber: "SN-" + v.name, NICs: []fakebmc.NIC{{MAC: mac}}, NoRequestLog: true, Media: &fakebmc.Media{},
		},
		StreamsMedia: true,
		DialMedia: func(ctx context.Context, _, address string) (net.Conn, error) {
			// The BMC's look at the medium comes while the server is off.
			if v.BMC.PoweredOn() {
				s.pause(ctx, beforeMedium)
			}
			return s.dial(ctx, v.address, address, int(turn.Add(1)))
		},
		Report: wire.Report{
			SerialNumber: "SN-" + v.name,
			CPUs:         []wire.CPU{{Cores: 16}, {Cores: 16}},
			Memory:       []wire.Memory{{Capacity: "64GiB"}, {Capacity: "64GiB"}},
			Disks:        []wire.Disk{{Name: osDisk, SizeGB: 480}},
			NICs:         []wire.NIC{{MACAddress: mac, IPAddresses: []string{v.address.String()}}},
		},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			return s.dial(ctx, v.address, address, int(turn.Add(1)))
		},
		Lease: func(ctx context.Context) (simhost.Lease, error) {
			s.pause(ctx, beforeNetboot)
			return simhost.Lease{Netboot: netbootService, CA: s.ipxeCA}, nil
		},
		Console: func(line string) {
			if strings.HasPrefix(line, "firmware: ") {
				s.t.Log(v.name, line)
			}
		},
		Write: func(ctx context.Context, _ wire.Params, userData []byte) error {
			s.pause(ctx, whileWriting)
			v.mu.Lock()
			defer v.mu.Unlock()
			v.written = append(v.written, string(userData))
			return nil
		},
	})
	v.bmcURL = managertest.ServeBMC(s.t, v.BMC, v.address.String())
	return v
}

// dial connects to the replica whose turn it is, or else to the next that is alive.
func (s *testEnv) dial(ctx context.Context, from netip.Addr, service string, turn int) (conn net.Conn, err error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}
	for i := range s.replicas {
		r := s.replicas[(turn+i)%len(s.replicas)]
		if conn, err = dialer.DialContext(ctx, "tcp", map[string]string{callbackService: r.Callback, netbootService: r.Netboot}[service]); err == nil {
			break
		}
	}
	return conn, err
}
