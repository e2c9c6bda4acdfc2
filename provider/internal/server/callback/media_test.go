package callback_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/bootmedium"
	"github.com/beskar7-lab/beskar7/internal/bootmedium/bootmediumtest"
	"github.com/beskar7-lab/beskar7/provider/internal/server/callback"
	"github.com/beskar7-lab/beskar7/provider/internal/server/medium"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

var baseImage = bootmediumtest.Base(1 << 20)

// newMediaServer returns a server whose run has a medium, and that medium's URL.
func newMediaServer(t *testing.T) (*server, string) {
	s := newServer(t)
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(baseImage) }))
	t.Cleanup(images.Close)
	s.Edit(s.Host, func() {
		s.Host.Spec.BootMethod = infrav1.BootMethodVirtualMedia
	})
	s.SetState(infrav1.StateInspecting)
	s.config.Media = &medium.Maker{
		Images: medium.NewImages(t.Context(), t.TempDir()), ImageURL: images.URL, Scripts: s.config.Scripts, Runs: s.Store(), HTTPSBase: s.config.Scripts.API,
	}
	current := s.Open()
	current.Machine = s.Machine
	made, err := s.config.Media.Prepare(t.Context(), current)
	require.NoError(t, err)
	require.NoError(t, s.Store().Mount(t.Context(), current.Credentials, made, current.Settings()))
	t.Cleanup(func() { assert.NotRegexp(t, wire.MediaKeyPattern, s.log.String()) })
	return s, s.config.Media.URL(current)
}

// deadlineRecorder notes whether each write has had a deadline of its own.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadlines, writes, largest int
}

func (r *deadlineRecorder) SetWriteDeadline(at time.Time) error {
	if at.After(time.Now()) {
		r.deadlines++
	}
	return nil
}

func (r *deadlineRecorder) Write(data []byte) (int, error) {
	r.writes, r.largest = r.writes+1, max(r.largest, len(data))
	return r.ResponseRecorder.Write(data)
}

func (s *server) fetch(method, url, byteRange string) *deadlineRecorder {
	if s.handler == nil {
		s.handler = callback.NewHandler(s.config)
	}
	w, r := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}, httptest.NewRequestWithContext(s.t.Context(), method, url, nil)
	r.TLS = &tls.ConnectionState{}
	r.Header.Set("Range", byteRange)
	s.handler.ServeHTTP(w, r)
	return w
}

func TestAMediumIsServedWholeInRangesAndByHEAD(t *testing.T) {
	s, url := newMediaServer(t)
	whole := s.fetch(http.MethodGet, url, "")
	require.Equal(t, http.StatusOK, whole.Code)
	image := whole.Body.Bytes()
	settings, err := bootmedium.Read(bytes.NewReader(image))
	require.NoError(t, err)
	assert.Equal(t, s.token, settings.Params.Token)
	assert.Equal(t, "no-store", whole.Header().Get("Cache-Control"))
	assert.LessOrEqual(t, whole.largest, 32<<10, "a reader holds no more than this")
	assert.GreaterOrEqual(t, whole.deadlines, whole.writes, "one deadline for all would cut off a slow BMC")

	head := s.fetch(http.MethodHead, url, "")
	assert.Equal(t, strconv.Itoa(len(baseImage)), head.Header().Get("Content-Length"))
	assert.Equal(t, "bytes", head.Header().Get("Accept-Ranges"))
	assert.Zero(t, head.Body.Len())

	at := bytes.Index(image, []byte(s.token)) + 5
	part := s.fetch(http.MethodGet, url, "bytes="+strconv.Itoa(at)+"-"+strconv.Itoa(at+9))
	assert.Equal(t, http.StatusPartialContent, part.Code)
	text, _ := io.ReadAll(part.Body)
	assert.Equal(t, s.token[5:15], string(text))
	assert.Equal(t, http.StatusRequestedRangeNotSatisfiable, s.fetch(http.MethodGet, url, "bytes=99999999-").Code)
	assert.Equal(t, http.StatusMethodNotAllowed, s.fetch(http.MethodPut, url, "").Code)
}

func TestAMediumDiesWithItsRun(t *testing.T) {
	for name, end := range map[string]func(*server){
		"the host is released":  func(s *server) { s.Release() },
		"the report is in":      func(s *server) { s.SetState(infrav1.StateDeploying) },
		"the machine is gone":   func(s *server) { s.Delete(s.Machine) },
		"the token has expired": func(s *server) { s.now = s.now.Add(24 * time.Hour) },
		"the host is set to PXE": func(s *server) {
			s.Edit(s.Host, func() { s.Host.Spec.BootMethod = infrav1.BootMethodPXE })
		},
		"the disk has changed": func(s *server) { s.Edit(s.Machine, func() { s.Machine.Spec.TargetDisk = "/dev/sdz" }) },
		"another boot has begun": func(s *server) {
			require.NoError(s.t, s.Store().Consume(s.t.Context(), s.Credentials(), "", nil, s.now))
			_, err := s.Store().Issue(s.t.Context(), s.Host, "provision", s.Machine, fixture.Timeouts, s.now)
			require.NoError(s.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := newMediaServer(t)
			require.Equal(t, http.StatusOK, s.fetch(http.MethodHead, url, "").Code)
			end(s)
			assert.Equal(t, http.StatusNotFound, s.fetch(http.MethodHead, url, "").Code)
		})
	}
}

func TestAStreamOfRangesIsAdmittedOnceInAWhile(t *testing.T) {
	s, url := newMediaServer(t)
	s.config.Cache = s.Client
	require.Equal(t, http.StatusOK, s.fetch(http.MethodHead, url, "").Code)
	s.Delete(s.Machine)
	assert.Equal(t, http.StatusOK, s.fetch(http.MethodHead, url, "").Code, "the API server was asked again")
	s.now = s.now.Add(5 * time.Second)
	assert.Equal(t, http.StatusNotFound, s.fetch(http.MethodHead, url, "").Code)
}

func TestAnOutageIsNoRefusalOfAMedium(t *testing.T) {
	s, url := newMediaServer(t)
	api := &struct{ client.Client }{s.Client}
	s.config.Client = api
	require.Equal(t, http.StatusOK, s.fetch(http.MethodHead, url, "").Code)
	api.Client = fixture.Unreadable[*corev1.Secret](s.Client)
	s.now = s.now.Add(time.Minute)
	assert.Equal(t, http.StatusOK, s.fetch(http.MethodHead, url, "").Code, "a boot that is under way goes on")
	s.now = s.now.Add(time.Minute)
	assert.Equal(t, http.StatusServiceUnavailable, s.fetch(http.MethodGet, url, "").Code)
}
