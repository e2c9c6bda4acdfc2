package imageserver

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

const (
	size    = 100_000
	osPath  = OSPrefix + "a.raw"
	timeout = 10 * time.Second
)

// fixture is a server on the loopback address, which knows that address as a client.
type fixture struct {
	*testing.T
	*Client
	url, file string
	image     []byte
	events    chan journal.Event
}

func newFixture(t *testing.T, treatment Treatment) *fixture {
	s := &fixture{T: t, file: filepath.Join(t.TempDir(), "image"), events: make(chan journal.Event, 100)}
	for i := range size / 10 {
		s.image = fmt.Appendf(s.image, "%9d,", i)
	}
	require.NoError(t, os.WriteFile(s.file, s.image, 0o600))
	images := New(map[string]string{osPath: s.file, "/vmlinuz": s.file}, io.Discard)
	s.Client = images.Client(netip.MustParseAddr("127.0.0.1"), func(event journal.Event) { s.events <- event })
	images.Client(netip.MustParseAddr("127.0.0.2"), func(journal.Event) {})
	s.set(treatment)
	server := httptest.NewServer(images)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *fixture) set(treatment Treatment) { s.treat(func(t *Treatment) { *t = treatment }) }

func (s *fixture) request(from, method, path, part string) io.ReadCloser {
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, nil)
	require.NoError(s, err)
	request.Header.Set("Range", part)
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	response, err := (&http.Client{Timeout: timeout, Transport: &http.Transport{DialContext: dialer.DialContext}}).Do(request)
	require.NoError(s, err)
	s.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func (s *fixture) get(part string) io.ReadCloser {
	return s.request("127.0.0.1", http.MethodGet, osPath, part)
}

// gets expects the next bytes of a body, and endsWith its last.
func (s *fixture) gets(body io.Reader, want []byte) {
	s.Helper()
	s.endsWith(io.LimitReader(body, int64(len(want))), want, nil)
}

func (s *fixture) endsWith(body io.Reader, want []byte, wantErr error) {
	s.Helper()
	got, err := io.ReadAll(body)
	require.ErrorIs(s, err, wantErr)
	require.True(s, bytes.Equal(want, got), "got %d bytes that are not the %d expected", len(got), len(want))
}

// expectEvents expects the next events, each as in "Held 50".
func (s *fixture) expectEvents(events ...string) {
	s.Helper()
	for _, want := range events {
		select {
		case event := <-s.events:
			value, percent, _ := strings.Cut(want, " ")
			require.Equal(s, value, event.Value, event.Text)
			require.Regexp(s, fmt.Sprintf(`^download of %s \w+ at %s%%$`, osPath, percent), event.Text)
		case <-time.After(timeout):
			s.Fatal("no event " + want)
		}
	}
}

func (s *fixture) awaitHeld() { require.Eventually(s, s.Held, timeout, time.Millisecond) }

func TestAHoldStopsAtItsByte(t *testing.T) {
	for percent, at := range map[int]int{0: 0, 50: size / 2, 100: size - 1} {
		t.Run(fmt.Sprint(percent), func(t *testing.T) {
			s := newFixture(t, Treatment{Hold: true, Percent: percent})
			assert.False(t, s.Held())
			body := s.get("")
			s.gets(body, s.image[:at])
			s.awaitHeld()

			s.set(Treatment{})
			assert.False(t, s.Held())
			s.endsWith(body, s.image[at:], nil)
			s.expectEvents("Started 0", fmt.Sprint("Held ", percent), fmt.Sprint("Continued ", percent), "Finished 100")

			// Nothing more has been sent by the time of the hold.
			s.set(Treatment{Hold: true, Percent: percent})
			body = s.get("")
			s.gets(body, s.image[:at])
			s.awaitHeld()
			s.Forget()
			assert.False(t, s.Held())
			s.endsWith(body, nil, io.ErrUnexpectedEOF)
			s.expectEvents("Started 0", fmt.Sprint("Held ", percent), fmt.Sprint("Abandoned ", percent))
		})
	}
}

func TestAHeldDownloadFollowsEachChange(t *testing.T) {
	s := newFixture(t, Treatment{Hold: true, Percent: 20})
	body := s.get("")
	s.gets(body, s.image[:size/5])
	s.awaitHeld()
	s.set(Treatment{Hold: true, Percent: 10})
	assert.True(t, s.Held())

	s.set(Treatment{Hold: true, Percent: 100})
	s.gets(body, s.image[size/5:size-1])
	s.awaitHeld()
	s.set(Treatment{Corrupt: true})
	s.endsWith(body, []byte{^s.image[size-1]}, nil)
	s.expectEvents("Started 0", "Held 20", "Continued 20", "Held 100", "Continued 100", "Finished 100")
}

func TestAClientThatHangsUpIsNoLongerHeld(t *testing.T) {
	s := newFixture(t, Treatment{Hold: true, Percent: 50})
	body := s.get("bytes=70000-")
	s.awaitHeld()
	require.NoError(t, body.Close())
	s.expectEvents("Resumed 70", "Held 70", "Abandoned 70")
	assert.False(t, s.Held())
}

func TestRanges(t *testing.T) {
	for part, test := range map[string]struct {
		from, to int
		events   []string
	}{
		"bytes=60000-":      {60_000, size, []string{"Resumed 60", "Finished 100"}},
		"bytes=-10000":      {90_000, size, []string{"Resumed 90", "Finished 100"}},
		"bytes=10000-19999": {10_000, 20_000, []string{"Resumed 10", "Finished 20"}},
		"bytes=0-9,50-59":   {0, size, []string{"Started 0", "Finished 100"}},
	} {
		t.Run(part, func(t *testing.T) {
			s := newFixture(t, Treatment{})
			s.endsWith(s.get(part), s.image[test.from:test.to], nil)
			s.expectEvents(test.events...)
		})
	}
}

func TestACutDownloadCanBeResumedToItsEnd(t *testing.T) {
	s := newFixture(t, Treatment{Cut: true})
	s.endsWith(s.get(""), s.image[:30_000], io.ErrUnexpectedEOF)
	s.expectEvents("Started 0", "Cut 30")
	s.endsWith(s.get("bytes=30000-"), s.image[30_000:60_000], io.ErrUnexpectedEOF)
	s.expectEvents("Resumed 30", "Cut 60")
	s.endsWith(s.get("bytes=70000-"), s.image[70_000:], nil)
	s.expectEvents("Resumed 70", "Finished 100")
}

func TestCorruptChangesOneByteInAnyRange(t *testing.T) {
	s := newFixture(t, Treatment{Corrupt: true})
	s.image[size-1] ^= 0xff
	s.endsWith(s.get(""), s.image, nil)
	s.endsWith(s.get("bytes=99990-"), s.image[99_990:], nil)
	s.endsWith(s.get("bytes=0-99998"), s.image[:size-1], nil)
}

func TestForgetEndsADownloadThatNobodyReads(t *testing.T) {
	s := newFixture(t, Treatment{})
	require.NoError(t, os.Truncate(s.file, 1<<34))
	s.get("")
	s.expectEvents("Started 0")
	s.Forget()
	s.expectEvents("Abandoned 0")
}

func TestOtherRequestsAreUntouched(t *testing.T) {
	s := newFixture(t, Treatment{Hold: true, Cut: true, Corrupt: true})
	s.endsWith(s.request("127.0.0.2", http.MethodGet, osPath, ""), s.image, nil)
	s.endsWith(s.request("127.0.0.3", http.MethodGet, osPath, ""), s.image, nil)
	s.endsWith(s.request("127.0.0.1", http.MethodGet, "/vmlinuz", ""), s.image, nil)
	s.endsWith(s.request("127.0.0.1", http.MethodHead, osPath, ""), nil, nil)
	assert.Empty(t, s.events)
}
