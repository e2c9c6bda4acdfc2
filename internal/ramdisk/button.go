package ramdisk

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ButtonModules are what a ramdisk must hold for HandlePowerButton to work.
var ButtonModules = []string{"evdev", "button"}

// HandlePowerButton makes the ACPI power button, which is what a BMC presses for
// a graceful shutdown, power the machine off.
func (s *System) HandlePowerButton() error {
	if err := s.drivers.load(ButtonModules...); err != nil {
		return err
	}
	inputs, _ := filepath.Glob("/sys/class/input/event*") // Only a malformed pattern fails.
	found := false
	for _, input := range inputs {
		name, _ := os.ReadFile(filepath.Join(input, "device/name")) // A nameless input is no button.
		if strings.TrimSpace(string(name)) != "Power Button" {
			continue
		}
		events, err := os.Open(filepath.Join("/dev/input", filepath.Base(input)))
		if err != nil {
			return err
		}
		found = true
		go func() {
			if awaitPress(events) {
				s.Println("cannot power off: " + s.PowerOff().Error())
			}
		}()
	}
	if !found {
		return errors.New("this machine has no ACPI power button")
	}
	return nil
}

// awaitPress reads input events until the power key goes down or they end.
func awaitPress(events io.Reader) (pressed bool) {
	const (
		// The size of a struct input_event, and of the time with which it starts.
		eventSize, timeSize = 24, 16
		keyPower, down      = 116, 1
	)
	order, event := binary.LittleEndian, make([]byte, eventSize)
	for {
		if _, err := io.ReadFull(events, event); err != nil {
			return false
		}
		what := event[timeSize:]
		if order.Uint16(what) == unix.EV_KEY && order.Uint16(what[2:]) == keyPower && order.Uint32(what[4:]) == down {
			return true
		}
	}
}
