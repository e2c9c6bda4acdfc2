package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/support"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/doctor"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// collectTimeout is how long Collect waits for one answer.
const collectTimeout = 15 * time.Second

// Collect writes a support archive, a .tar.gz, to a path that does not exist yet:
// the lab's logs, status, spec and objects and the doctor's findings, with secrets
// replaced. The lab may hang or have ended. missing has a line for each thing that
// could not be gathered, which is no error.
func (l *Lab) Collect(ctx context.Context, path string) (missing []string, err error) {
	return l.collect(ctx, path, collectTimeout)
}

func (l *Lab) collect(ctx context.Context, path string, timeout time.Duration) (missing []string, err error) {
	presence, err := l.paths.Presence()
	if err != nil {
		return nil, err
	}
	archive, err := support.Create(path, "b7lab-"+l.Name())
	if err != nil {
		return nil, err
	}
	defer archive.Discard()

	c := &collection{lab: l, timeout: timeout, documents: map[string]any{}}
	defer c.closeLogs()
	c.gather(ctx, presence)
	if err = c.write(ctx, archive); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return c.missing, archive.Finish()
}

// collection is what Collect has gathered, with the secrets still in it.
type collection struct {
	lab      *Lab
	timeout  time.Duration
	logs     []openLog
	findings string
	secrets  []string

	mu        sync.Mutex
	documents map[string]any
	missing   []string
}

type openLog struct {
	*os.File
	name string
	size int64
}

// got reports whether err is nil, and else notes what is missing.
func (c *collection) got(what string, err error) bool {
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for line := range strings.SplitSeq(err.Error(), "\n") {
			c.missing = append(c.missing, what+": "+line)
		}
	}
	return err == nil
}

func (c *collection) keep(name string, document any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.documents[name] = document
}

func (c *collection) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("no answer in %s", c.timeout))
}

func (c *collection) ask(ctx context.Context, op control.Op, result any) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	return c.lab.ask(ctx, control.Request{Op: op}, result)
}

func (c *collection) gather(ctx context.Context, presence state.Presence) {
	spec := state.Spec{Hosts: state.DefaultHosts(DefaultHosts)}
	if presence != state.Absent {
		if saved, err := c.lab.paths.LoadSpec(); c.got("the spec", err) {
			spec = saved
			c.keep("spec.json", spec)
		}
	}
	c.runDoctor(ctx, spec)

	var parts sync.WaitGroup
	// The error of a lab that has ended would advise to start it, which deletes its logs.
	noAnswer := errors.New("the lab is not running")
	if presence == state.Running {
		for _, cluster := range state.ClusterNames()[:min(spec.Clusters, len(state.ClusterNames()))] {
			parts.Go(func() { c.got("the cluster "+cluster, c.readCluster(ctx, cluster)) })
		}
		noAnswer = c.ask(ctx, control.ShareLogs, nil)
	} else {
		c.got("the clusters", noAnswer)
	}
	answers := c.got("the status, and the latest logs of nodes and pods", noAnswer)
	if answers {
		parts.Go(func() { c.got("the status", c.readStatus(ctx)) })
		c.got("the latest logs of nodes and pods", c.lab.ask(ctx, control.Request{Op: control.DumpLogs}, nil))
	}
	parts.Wait()
	c.openLogs()

	// The list comes last, so that it has every secret in what was gathered.
	if answers {
		noAnswer = c.ask(ctx, control.Secrets, &c.secrets)
	}
	c.got("the lab's list of secrets, so only patterns have found them", noAnswer)
}

func (c *collection) runDoctor(ctx context.Context, spec state.Spec) {
	if spec.Cache == "" {
		store, err := cache.Default()
		if !c.got("the doctor's findings", err) {
			return
		}
		spec.Cache = string(store)
	}
	spec.Tools = string(c.lab.bin)
	for _, result := range doctor.Run(ctx, doctor.Needs{Spec: spec}) {
		c.findings += fmt.Sprintf("%s: %s: %s\n", result.Status, result.Name, result.Detail)
		if result.Remedy != "" {
			c.findings += "  " + result.Remedy + "\n"
		}
	}
}

func (c *collection) readStatus(ctx context.Context) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	status, err := c.lab.Status(ctx)
	if err == nil {
		c.keep("status.json", status)
	}
	return err
}

// readCluster does without RESTConfigFor, which refuses a lab that is still starting.
func (c *collection) readCluster(ctx context.Context, cluster string) error {
	config, err := c.lab.loadConfig(cluster)
	if err != nil {
		return err
	}
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	objects, err := support.Objects(ctx, config)
	for resource, items := range objects {
		c.keep(cluster+"/"+resource+".json", map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	return err
}

// openLogs also fixes how much of each log is taken, since they grow.
func (c *collection) openLogs() {
	entries, err := os.ReadDir(c.lab.LogDir())
	c.got("the logs", err)
	for _, entry := range entries {
		what := "the log " + entry.Name()
		if !entry.Type().IsRegular() {
			c.got(what, errors.New("it is no regular file"))
			continue
		}
		file, err := os.OpenFile(filepath.Join(c.lab.LogDir(), entry.Name()), os.O_RDONLY|syscall.O_NOFOLLOW, 0)
		if c.got(what, err) {
			size, err := file.Seek(0, io.SeekEnd)
			c.got(what, err)
			c.logs = append(c.logs, openLog{file, entry.Name(), size})
		}
	}
}

func (c *collection) closeLogs() {
	for _, log := range c.logs {
		_ = log.Close()
	}
}

func (c *collection) write(ctx context.Context, archive *support.Archive) error {
	redactor := support.NewRedactor(c.secrets)
	for _, name := range slices.Sorted(maps.Keys(c.documents)) {
		if err := archive.AddJSON(name, c.documents[name], redactor); err != nil {
			return err
		}
	}
	for _, log := range c.logs {
		if err := archive.AddText(ctx, "logs/"+log.name, io.NewSectionReader(log, 0, log.size), redactor); err != nil {
			return err
		}
	}
	if err := archive.AddText(ctx, "doctor.txt", strings.NewReader(c.findings), redactor); err != nil || len(c.missing) == 0 {
		return err
	}
	slices.Sort(c.missing)
	for i, line := range c.missing {
		c.missing[i] = redactor.Text(line)
	}
	return archive.AddText(ctx, "missing.txt", strings.NewReader(strings.Join(c.missing, "\n")+"\n"), redactor)
}
