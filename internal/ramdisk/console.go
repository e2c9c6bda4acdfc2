package ramdisk

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// Console writes lines to the screen and to both serial ports, whatever the
// kernel's console= parameter says: a BMC may show any of the three.
type Console struct {
	mu        sync.Mutex
	terminals []*os.File
}

const (
	screen      = "/dev/tty0"
	clearScreen = "\x1b[H\x1b[2J"
	// errorsOnly is the console log level that the "quiet" parameter sets.
	errorsOnly = 4
	// writeTimeout bounds the wait for a screen that Scroll Lock has stopped.
	writeTimeout = 2 * time.Second
)

func openConsoles() *Console {
	// Each step is best effort: a machine with no console must still boot.
	_, _, _ = unix.Syscall(unix.SYS_SYSLOG, unix.SYSLOG_ACTION_CONSOLE_LEVEL, 0, errorsOnly)
	c := &Console{}
	for _, path := range []string{screen, "/dev/ttyS0", "/dev/ttyS1"} {
		terminal, err := openTerminal(path)
		if err != nil {
			continue
		}
		// Firmware may have left a serial line unfinished, and the kernel may have
		// left its command line, with a token in it, on the screen.
		start := "\n"
		if path == screen {
			start = clearScreen
		}
		_, _ = io.WriteString(terminal, start)
		c.terminals = append(c.terminals, terminal)
	}
	return c
}

// openTerminal sets 115200 baud, 8N1, with no flow control, so that a write
// never waits for a cable or a listener.
func openTerminal(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	settings := unix.Termios{Oflag: unix.OPOST | unix.ONLCR, Cflag: unix.B115200 | unix.CS8 | unix.CLOCAL}
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, &settings); err != nil {
		_ = unix.Close(fd) // The port has a device file but no hardware.
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Println writes text as one line, made harmless by printable.
func (c *Console) Println(text string) {
	line := printable(text) + "\n"
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, terminal := range c.terminals {
		// There is nowhere to report a failure.
		_ = terminal.SetWriteDeadline(time.Now().Add(writeTimeout))
		_, _ = io.WriteString(terminal, line)
	}
}

// drain waits until the serial ports have sent all that was written.
func (c *Console) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, terminal := range c.terminals {
		_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TCSBRK, 1)
	}
}

// printable turns tabs and line feeds into spaces, and other control characters into question marks.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n':
			return ' '
		case r == unicode.ReplacementChar || !unicode.IsGraphic(r):
			return '?'
		}
		return r
	}, text)
}
