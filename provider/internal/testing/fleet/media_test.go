package fleet

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/internal/bootmedium/bootmediumtest"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// BenchmarkVirtualMedia has a fleet read its media at the same moment, each from end to end.
func BenchmarkVirtualMedia(b *testing.B) {
	once(b)
	// The image is about as large as a release's.
	const hosts, imageSize = 200, 46e6
	image := bootmediumtest.Base(imageSize)
	var fetches atomic.Int32
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") == "" {
			fetches.Add(1)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(image))
	}))
	defer images.Close()

	s := newTestEnv(b, hosts)
	var waiting atomic.Int32
	all := make(chan struct{})
	s.inspector, s.pause = images.URL, func(ctx context.Context, step string) {
		if step != beforeMedium {
			return
		}
		if waiting.Add(1) == hosts {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
	}
	r := s.start()
	s.enroll()
	used := r.cpu()
	b.ReportMetric(s.provision(hosts).Seconds(), "provision-s")
	for _, v := range s.servers {
		require.Eventually(b, func() bool { return v.BMC.Medium() == "" }, timeout, 50*time.Millisecond, "%s keeps its medium", v.name)
		v.Wait()
		require.Equal(b, []string{fakebmc.BootMedium, fakebmc.BootDisk}, v.BMC.Boots(), v.name)
	}
	b.ReportMetric((r.cpu() - used).Seconds(), "manager-cpu-s")
	b.ReportMetric(r.peakMB(), "manager-MB")
	b.ReportMetric(float64(fetches.Load()), "base-fetches")
	require.Less(b, r.peakMB(), float64(memoryLimit(b))/1e6, "the manager would have been killed")
}
