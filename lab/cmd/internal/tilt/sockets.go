package tilt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// socket is what the kernel says of a TCP socket, in its struct inet_diag_msg.
type socket struct {
	state      uint8
	port       uint16
	uid, inode uint32
}

// socketQuery is the kernel's struct inet_diag_req_v2. The netlink package can only
// list every socket, or match by ports alone.
type socketQuery struct {
	Family, Protocol, _, _ uint8
	States                 uint32
	Port, PeerPort         [2]byte
	Address, PeerAddress   [16]byte
	_                      uint32
	Cookie                 [2]uint32
}

func (q socketQuery) ask(flags int) (sockets []socket, err error) {
	q.Protocol, q.Cookie = unix.IPPROTO_TCP, [2]uint32{nl.TCPDIAG_NOCOOKIE, nl.TCPDIAG_NOCOOKIE}
	data, _ := binary.Append(nil, binary.NativeEndian, q) // It has a fixed size.
	request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, flags)
	request.AddRawData(data)
	answers, err := request.Execute(unix.NETLINK_INET_DIAG, nl.SOCK_DIAG_BY_FAMILY)
	for _, a := range answers {
		if len(a) >= 72 {
			sockets = append(sockets, socket{a[1], binary.BigEndian.Uint16(a[4:]), binary.NativeEndian.Uint32(a[64:]), binary.NativeEndian.Uint32(a[68:])})
		}
	}
	return sockets, err
}

// isFrom reports whether the other end of a connection on 127.0.0.1 is a socket of this user's.
func isFrom(conn *net.TCPConn, uid int) bool {
	client, server := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	query := socketQuery{Family: unix.AF_INET}
	binary.BigEndian.PutUint16(query.Port[:], uint16(client.Port))
	binary.BigEndian.PutUint16(query.PeerPort[:], uint16(server.Port))
	copy(query.Address[:], client.IP.To4())
	copy(query.PeerAddress[:], server.IP.To4())
	found, err := query.ask(0)
	// A socket that has been closed has no inode, and passes for root's. For one that is
	// gone, the kernel answers with whatever listens on its port.
	return err == nil && len(found) == 1 && found[0].inode != 0 && found[0].state != netlink.TCP_LISTEN && int(found[0].uid) == uid
}

// listeningPorts returns the TCP ports on which a process listens.
func listeningPorts(pid int) (ports []uint16, err error) {
	var open []string
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // A process that has ended has none.
	for _, entry := range entries {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, entry.Name()))
		open = append(open, target)
	}
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		listeners, err := socketQuery{Family: family, States: 1 << netlink.TCP_LISTEN}.ask(unix.NLM_F_DUMP)
		if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
			return nil, fmt.Errorf("cannot list Tilt's ports, which takes the kernel's module tcp_diag: %w", err)
		}
		for _, listener := range listeners {
			if slices.Contains(open, fmt.Sprintf("socket:[%d]", listener.inode)) {
				ports = append(ports, listener.port)
			}
		}
	}
	return ports, nil
}
