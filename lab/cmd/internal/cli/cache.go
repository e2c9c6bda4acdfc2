package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/beskar7-lab/beskar7/internal/cache"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/supervisor"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/doctor"
)

func (a *app) cache() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cache",
		Short:   "List the cached images, with their size, age and the labs that use them",
		Example: "  b7lab cache\n  b7lab cache clear --old",
		Args:    cobra.NoArgs,
		RunE:    interruptible(func(ctx context.Context, _ []string) error { return listCaches(ctx, a.Out, caches.ThisMachine()) }),
	}
	var old bool
	clearCmd := &cobra.Command{
		Use:   "clear",
		Short: "Remove the cached images that no running or starting lab uses",
		Long: "Remove the cached images that no running or starting lab uses. The next b7lab up builds\n" +
			"what it lacks, and needs the network for that. Root's cache is cleared with sudo.",
		Example: "  b7lab cache clear\n  b7lab cache clear --old",
		Args:    cobra.NoArgs,
		RunE:    interruptible(func(ctx context.Context, _ []string) error { return a.clearCaches(ctx, caches.ThisMachine(), old) }),
	}
	clearCmd.Flags().BoolVar(&old, "old", false, "keep the newest entry of each name too")
	cmd.AddCommand(clearCmd)
	return cmd
}

func listCaches(ctx context.Context, out io.Writer, m caches.Machine) error {
	own, err := cache.Default()
	if err != nil {
		return err
	}
	var all, unused []caches.Item
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, dir := range slices.Compact([]cache.Dir{own, m.Store}) {
		items, err := m.List(ctx, dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s: %s\n", dir, total(items))
		if len(items) > 0 {
			fmt.Fprintln(table, "  ENTRY\tSIZE\tAGE\tUSED BY")
		}
		for _, item := range items {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", filepath.Base(item.Path), diskSize(item.Bytes),
				duration.ShortHumanDuration(time.Since(item.Built)), cmp.Or(item.UsedBy, "-"))
			if all = append(all, item); item.UsedBy == "" {
				unused = append(unused, item)
			}
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintf(table, "In all: %s\nUnused: %s\n", total(all), total(unused))
	return table.Flush()
}

func (a *app) clearCaches(ctx context.Context, m caches.Machine, keepNewest bool) error {
	own, err := cache.Default()
	if err != nil {
		return err
	}
	var removed []caches.Item
	show := func(items []caches.Item, err error) error {
		for _, item := range items {
			if reason := item.Kept(keepNewest); reason != "" {
				fmt.Fprintf(a.Out, "Kept %s: %s\n", item.Path, reason)
			} else if item.Failure != "" {
				err = errors.Join(err, fmt.Errorf("cannot remove %s: %s", item.Path, item.Failure))
			} else {
				fmt.Fprintf(a.Out, "Removed %s (%s)\n", item.Path, diskSize(item.Bytes))
				removed = append(removed, item)
			}
		}
		return err
	}
	if own != m.Store {
		err = show(m.Clear(ctx, own, keepNewest))
	}
	if ctx.Err() == nil {
		err = errors.Join(err, show(supervisor.ClearStore(ctx, a.bin, m, keepNewest, progress.To(a.Err))))
	}
	fmt.Fprintf(a.Out, "Freed: %s\n", total(removed))
	return cmp.Or(context.Cause(ctx), err)
}

func total(items []caches.Item) string {
	var bytes int64
	unknown := 0
	for _, item := range items {
		if item.Bytes == caches.UnknownSize {
			unknown++
		} else {
			bytes += item.Bytes
		}
	}
	count := fmt.Sprintf("%d entries", len(items))
	if len(items) == 1 {
		count = "1 entry"
	}
	switch {
	case len(items) == 0:
		return "nothing"
	case unknown == len(items):
		return count + " that only root can measure"
	case unknown == 0:
		return count + ", " + diskSize(bytes)
	}
	return fmt.Sprintf("%s, %s without the %d that only root can measure", count, diskSize(bytes), unknown)
}

func diskSize(bytes int64) string {
	if bytes == caches.UnknownSize {
		return "?"
	}
	return doctor.Size(bytes)
}
