package supervisor

import (
	"context"
	"io"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/caches"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// ClearStore is Clear for the cache that root owns. It asks for root only if
// there is something to remove.
func ClearStore(ctx context.Context, bin tools.Dir, m caches.Machine, keepNewest bool, report progress.Reporter) ([]caches.Item, error) {
	items, err := m.List(ctx, m.Store)
	if !slices.ContainsFunc(items, func(item caches.Item) bool { return item.Kept(keepNewest) == "" }) {
		return items, err
	}
	// The request names no path: root decides for itself what may go.
	req := request{Spec: state.Spec{Name: state.DefaultName}, KeepNewest: keepNewest}
	var cleared []caches.Item
	err = asRoot(ctx, bin, stageClear, "to clear "+string(m.Store), req, report, &cleared)
	return cleared, err
}

// clearStore stops after the current entry when its input ends.
func clearStore(ctx context.Context, m caches.Machine, input io.Reader) ([]caches.Item, error) {
	ctx, req, err := readRequest(ctx, input)
	if err != nil {
		return nil, err
	}
	return m.Clear(ctx, m.Store, req.KeepNewest)
}
