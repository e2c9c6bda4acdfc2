package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
)

// Process identifies one process. A PID alone does not, since it is reused after the
// process has ended or the machine has rebooted.
type Process struct {
	PID int
	// Birth is the machine's boot ID and the time at which the process started.
	Birth string
}

// Identify returns the process that has the PID now.
func Identify(pid int) (Process, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return Process{}, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Process{}, err
	}
	// The second field is the command's name, which may hold anything.
	const startTime = 22 - 3
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime {
		return Process{}, fmt.Errorf("/proc/%d/stat has no start time", pid)
	}
	return Process{PID: pid, Birth: strings.TrimSpace(string(boot)) + "/" + fields[startTime]}, nil
}

// Kill ends the process and waits for that. One that is gone counts as killed.
func (p Process) Kill(ctx context.Context) error { return p.await(ctx, true) }

// Wait returns when the process has ended.
func (p Process) Wait(ctx context.Context) error { return p.await(ctx, false) }

func (p Process) await(ctx context.Context, kill bool) error {
	// The descriptor is opened before the check, so both are about one process.
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err == nil {
		defer func() { _ = unix.Close(fd) }()
	}
	if now, _ := Identify(p.PID); now != p || p.PID == 0 || errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return fmt.Errorf("process %d: %w", p.PID, err)
	}
	if kill {
		if err := unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("killing process %d: %w", p.PID, err)
		}
	}
	for ctx.Err() == nil {
		const millisecondsBetweenChecks = 100
		ended, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, millisecondsBetweenChecks)
		if ended > 0 {
			return nil
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return fmt.Errorf("process %d has not ended: %w", p.PID, ctx.Err())
}

// Processes are the two main processes of a lab. The lab has ended when both have.
type Processes struct {
	// Supervisor holds the lab's lock.
	Supervisor Process
	// Init is PID 1 of the lab's namespaces. It ends after all else in them.
	Init Process
}

func (p Paths) processFile() string { return p.In("processes.json") }

// SaveProcesses records this process as the supervisor, with the given init.
func (p Paths) SaveProcesses(init Process) error {
	self, err := Identify(os.Getpid())
	if err != nil {
		return err
	}
	data, err := json.Marshal(Processes{Supervisor: self, Init: init})
	if err != nil {
		return err
	}
	return atomicfile.WriteFile(p.processFile(), data, 0o644)
}

// LoadProcesses reads what SaveProcesses recorded. If the file is missing or truncated,
// as after a power cut, it returns the zero value.
func (p Paths) LoadProcesses() (Processes, error) {
	var processes Processes
	data, err := os.ReadFile(p.processFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return processes, err
	}
	_ = json.Unmarshal(data, &processes)
	return processes, nil
}
