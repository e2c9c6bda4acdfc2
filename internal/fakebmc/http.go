package fakebmc

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const throttleEvery = 7

// compressors are shared, because each takes a megabyte to make.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.HuffmanOnly) // The level is valid.
	return w
}}

// overHTTP puts the quirks of HTTP in front of service.
func (b *BMC) overHTTP(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bare, slashed := strings.CutSuffix(r.URL.Path, "/")
		isRoot := bare+"/" == rootPath
		switch {
		case b.has(DropsConnections) && b.reusesConnection(r):
			panic(http.ErrAbortHandler)
		case b.has(Throttles) && read(b, func() int { return b.served })%throttleEvery == 0:
			w.Header().Set("Retry-After", strconv.Itoa(int(b.config.Lag/20/time.Second)))
			writeError(w, http.StatusTooManyRequests, "GeneralError")
		case b.has(StrictHeaders) && r.Header.Get("OData-Version") != "4.0":
			writeError(w, http.StatusPreconditionFailed, "HeaderMissing")
		case b.has(StrictHeaders) && r.Header.Get("Accept") != "application/json":
			writeError(w, http.StatusNotAcceptable, "HeaderInvalid")
		case b.has(StrictHeaders) && (r.Method != http.MethodGet) != (r.Header.Get("Content-Type") == "application/json"):
			writeError(w, http.StatusUnsupportedMediaType, "HeaderInvalid")
		case b.has(BareRoot) && isRoot && slashed:
			writeError(w, http.StatusNotFound, "ResourceMissingAtURI")
		case b.has(BareRoot) && isRoot:
			service.ServeHTTP(w, withPath(r, rootPath))
		case b.has(SlashRedirects) && !slashed:
			http.Redirect(w, r, withPath(r, bare+"/").URL.RequestURI(), http.StatusMovedPermanently)
		case b.has(SlashRedirects) && !isRoot:
			service.ServeHTTP(w, withPath(r, bare))
		default:
			service.ServeHTTP(w, r)
		}
	})
}

func withPath(r *http.Request, path string) *http.Request {
	moved := r.Clone(r.Context())
	moved.URL.Path = path
	return moved
}

// reusesConnection reports whether the last request came the same way as r.
func (b *BMC) reusesConnection(r *http.Request) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	reused := r.RemoteAddr == b.lastPeer
	b.lastPeer = r.RemoteAddr
	return reused
}

func (b *BMC) writeResource(w http.ResponseWriter, resource object) {
	w.Header().Set("Content-Type", "application/json")
	var out io.Writer = w
	if b.has(Gzip) {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := compressors.Get().(*gzip.Writer)
		defer compressors.Put(compressed)
		compressed.Reset(w)
		defer compressed.Close()
		out = compressed
	}
	if b.has(SloppyJSON) {
		fmt.Fprint(out, "\uFEFF")
		defer fmt.Fprint(out, "\x00}\r\n")
	}
	_ = json.NewEncoder(out).Encode(resource) // It fails only when the client has gone.
}
