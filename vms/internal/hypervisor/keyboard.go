package hypervisor

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// typeTimeout is how long keys wait for a guest that does not read its serial port.
const typeTimeout = 5 * time.Second

// keyboard is the input of a serial port. Its socket is there only while QEMU runs,
// and is a new one after each power-on.
type keyboard struct {
	socket string
	// inUse guards conn. QEMU would leave a second client blocked.
	inUse sync.Mutex
	conn  net.Conn
}

func (k *keyboard) send(keys io.Reader) error {
	if !k.inUse.TryLock() {
		return errors.New("someone else is typing on this console")
	}
	defer k.inUse.Unlock()
	defer k.disconnect()
	_, err := io.Copy(k, keys)
	return err
}

// Write drops keys that no guest reads, as a serial line does.
func (k *keyboard) Write(keys []byte) (int, error) {
	if k.conn != nil && k.deliver(keys) {
		return len(keys), nil
	}
	k.disconnect()
	if conn, err := net.DialTimeout("unix", k.socket, typeTimeout); err == nil {
		// The log has the output. Left unread here, it would stall the guest.
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		k.conn = conn
		k.deliver(keys)
	}
	return len(keys), nil
}

// deliver is false if the connection is lost before any key has gone.
func (k *keyboard) deliver(keys []byte) bool {
	_ = k.conn.SetWriteDeadline(time.Now().Add(typeTimeout)) // If this fails, so does the write.
	n, err := k.conn.Write(keys)
	return err == nil || n > 0
}

func (k *keyboard) disconnect() {
	if k.conn != nil {
		_ = k.conn.Close()
		k.conn = nil
	}
}
