package callback

import (
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/patcher"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

const (
	// imageWait is how long a request waits for a replica that has yet to fetch the base image.
	imageWait = 2 * time.Minute
	// stallTimeout is how long a BMC may take over each 32 KiB of its medium.
	stallTimeout = 2 * time.Minute
	// readTimeout bounds one answer, however steadily it is read.
	readTimeout = time.Hour
	// admissionLife is how long a key counts without a new look at the API server, unless its
	// host changes. A BMC that streams its medium sends thousands of small requests.
	admissionLife = 5 * time.Second
	// outageGrace is how long it counts if the API server gives no answer.
	outageGrace = 2 * time.Minute
)

const errNeedsTLS token.Denied = "the medium may be fetched only over HTTPS"

// NewMediaHandler returns the one route of the listener without TLS.
func NewMediaHandler(config Config) http.Handler {
	return httpserver.Routes(map[string]http.HandlerFunc{string(wire.RouteMedia): newHandler(config).media})
}

// media serves a run's ISO, which holds the bearer token. Every refusal looks the same.
func (h *handler) media(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}
	out := &pacedWriter{ResponseWriter: w, end: time.Now().Add(readTimeout)}
	medium, err := h.openMedium(r)
	out.extendDeadline()
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Cache-Control", "no-store")
		http.ServeContent(out, r, "", time.Time{}, io.NewSectionReader(medium, 0, medium.Size()))
	case token.IsDenied(err):
		h.logFailure(r, http.StatusNotFound, err)
		httpserver.NotFound(w)
	default:
		h.logFailure(r, http.StatusServiceUnavailable, err)
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}
}

func (h *handler) openMedium(r *http.Request) (*io.SectionReader, error) {
	id, now, version := sha256.Sum256([]byte(r.URL.Path)), h.Now(), h.cachedVersion(r)
	last, known := h.admitted.get(id)
	if known && version != "" && version == last.hostVersion && now.Sub(last.at) < admissionLife {
		return last.medium, nil
	}
	var current *run.Run
	if err := patcher.Retry(func() (err error) {
		current, err = h.admitToMedium(r)
		return err
	}); err != nil {
		// Firmware may give up at the first read that fails, so a slow API server must not fail one.
		if token.IsDenied(err) {
			h.admitted.forget(id)
		} else if known && now.Sub(last.at) < outageGrace {
			return last.medium, nil
		}
		return nil, err
	}
	// Only a caller with the key gets this far, and so may wait for longer than a request's usual time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), imageWait)
	defer cancel()
	medium, err := h.Media.Open(ctx, current)
	if err != nil {
		return nil, err
	}
	if !known {
		h.logger(r).Info("Serving the medium")
	}
	h.admitted.put(id, admission{medium, version, now})
	return medium, nil
}

func (h *handler) admitToMedium(r *http.Request) (*run.Run, error) {
	current, err := h.lookUp(r)
	if err != nil {
		return nil, err
	}
	if err := current.Credentials.CheckMediaKey(r.PathValue("key"), h.Now()); err != nil {
		return nil, err
	}
	switch {
	case r.PathValue("file") != wire.MediaFile(current.Host.Namespace, current.Host.Name):
		return nil, token.ErrWrong
	case r.TLS == nil && !current.Credentials.Medium().OverHTTP:
		return nil, errNeedsTLS
	}
	if err := h.runs.Admit(r.Context(), current, wire.RouteMedia); err != nil {
		return nil, err
	}
	return current, current.CheckSettings()
}

// cachedVersion returns the version of the request's host in the cache, or "".
func (h *handler) cachedVersion(r *http.Request) string {
	host := &infrav1.PhysicalHost{}
	if h.Cache.Get(r.Context(), hostKey(r), host, client.UnsafeDisableDeepCopy) != nil {
		return ""
	}
	return host.ResourceVersion
}

// admissions remembers the media that were served lately, by the digest of their paths. It
// holds one for each run, however many requests read it.
type admissions struct {
	mu     sync.Mutex
	byPath map[[sha256.Size]byte]admission
}

type admission struct {
	medium      *io.SectionReader
	hostVersion string
	at          time.Time
}

func (a *admissions) get(id [sha256.Size]byte) (last admission, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last, known = a.byPath[id]
	return last, known
}

func (a *admissions) forget(id [sha256.Size]byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byPath, id)
}

func (a *admissions) put(id [sha256.Size]byte, next admission) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPath == nil {
		a.byPath = map[[sha256.Size]byte]admission{}
	}
	maps.DeleteFunc(a.byPath, func(_ [sha256.Size]byte, old admission) bool { return next.at.Sub(old.at) > outageGrace })
	a.byPath[id] = next
}

// pacedWriter gives each write a deadline of its own, in place of the server's one for the
// whole answer, which would cut off a slow BMC.
type pacedWriter struct {
	http.ResponseWriter
	end time.Time
}

func (p *pacedWriter) Write(data []byte) (int, error) {
	p.extendDeadline()
	return p.ResponseWriter.Write(data)
}

func (p *pacedWriter) extendDeadline() {
	// It fails only for a connection that is closed, as the write then does.
	_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(min(stallTimeout, time.Until(p.end))))
}
