package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

// LogDir returns the directory of the lab's logs. They stay after Down, until the
// next Up.
func (l *Lab) LogDir() string { return l.paths.Logs }

// Console opens everything that a host has written to its serial console.
func (l *Lab) Console(ctx context.Context, host string) (io.ReadSeekCloser, error) {
	return l.hostLog(ctx, "console-", host)
}

// BMCLog opens the log of the requests that a host's BMC has got.
func (l *Lab) BMCLog(ctx context.Context, host string) (io.ReadSeekCloser, error) {
	return l.hostLog(ctx, "bmc-", host)
}

// DHCPLog opens the log of the provisioning network's DHCP and TFTP server.
func (l *Lab) DHCPLog(ctx context.Context) (io.ReadSeekCloser, error) {
	if err := l.shareLogs(ctx, control.ShareLogs); err != nil {
		return nil, err
	}
	return os.Open(l.paths.Log("dhcp"))
}

func (l *Lab) hostLog(ctx context.Context, prefix, host string) (io.ReadSeekCloser, error) {
	if err := l.shareLogs(ctx, control.ShareLogs); err != nil {
		return nil, err
	}
	// Every host has a BMC log, also in a lab that has ended.
	logs, _ := filepath.Glob(l.paths.Log("bmc-*"))
	var hosts []string
	for _, log := range logs {
		hosts = append(hosts, strings.TrimSuffix(strings.TrimPrefix(filepath.Base(log), "bmc-"), ".log"))
	}
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Or(cmp.Compare(a[0], b[0]), len(a)-len(b)) })
	if err := control.CheckHost(host, hosts); err != nil {
		return nil, err
	}
	return os.Open(l.paths.Log(prefix + host))
}

// SaveLogs copies every log into dir, with those of the cluster's node and pods
// if the lab is running. A console shows the user-data of a tiny machine.
func (l *Lab) SaveLogs(ctx context.Context, dir string) error {
	// Go on after an error: the logs matter most when the lab hangs.
	shared := l.shareLogs(ctx, control.DumpLogs)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(l.LogDir())
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			err = errors.Join(err, copyFile(filepath.Join(l.LogDir(), entry.Name()), filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(shared, err)
}

// shareLogs also accepts a lab that has ended, if it has left logs.
func (l *Lab) shareLogs(ctx context.Context, op control.Op) error {
	err := l.ask(ctx, control.Request{Op: op}, nil)
	if !errors.Is(err, ErrNotRunning) {
		return err
	}
	switch _, unreadable := os.ReadDir(l.LogDir()); {
	case errors.Is(unreadable, fs.ErrPermission):
		return fmt.Errorf("%w (the logs in %s are another user's)", err, l.LogDir())
	case unreadable != nil:
		return err
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
