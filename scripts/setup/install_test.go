package main

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// In a bubble, work that waits for work that has not begun is a deadlock, and fails at once.
func TestCompilingOverlapsPackagesAndDownloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.openBox(t)
		compiling, fetched := make(chan struct{}), make(chan struct{})
		tools := []tool{
			{name: "fetched", version: pinned("1"), create: func(_ context.Context, path string) error {
				close(fetched)
				return os.WriteFile(path, nil, 0o600)
			}},
			{name: "compiled", version: pinned("1"), compiled: true, create: func(_ context.Context, path string) error {
				close(compiling)
				<-fetched
				return os.WriteFile(path, nil, 0o600)
			}},
		}
		require.NoError(t, f.installAll(t.Context(), func() error { <-compiling; return nil }, tools))
		assert.True(t, f.box.has(tools[0]) && f.box.has(tools[1]))
		assert.Contains(t, f.transcript.String(), "(2 of 2, after 0 s)")
	})
}

func TestTheFirstErrorStopsTheCompiler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.openBox(t)
		endless := tool{name: "compiled", version: pinned("1"), compiled: true, create: func(ctx context.Context, _ string) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		assert.EqualError(t, f.installAll(t.Context(), func() error { return errors.New("no mirror") }, []tool{endless}), "no mirror")
	})
}
