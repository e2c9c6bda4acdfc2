package ramdisk

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

const (
	// driverTimeout is how long a driver has to start its devices and scan their buses.
	driverTimeout = 2 * time.Minute
	// driverReminder is how often a wait for a driver is logged.
	driverReminder = 5 * time.Second
)

// timeoutLoader keeps a dead controller from stopping the boot. A module that is loading
// cannot be stopped, so after the timeout it continues in the background.
type timeoutLoader struct {
	insert func(path string) error
	onWait func(name string)
	// stuck shortens later waits. Once one scan hangs, the kernel blocks every later module's
	// load on it, although that module has done its work.
	stuck bool
}

func (l *timeoutLoader) load(path string) error {
	done := make(chan error, 1)
	go func() { done <- l.insert(path) }()
	for waited := driverReminder; ; waited += driverReminder {
		select {
		case err := <-done:
			return err
		case <-time.After(driverReminder):
		}
		if l.stuck || waited >= driverTimeout {
			l.stuck = true
			return fmt.Errorf("it is not ready after %s", waited)
		}
		l.onWait(strings.TrimSuffix(filepath.Base(path), ".ko"))
	}
}
