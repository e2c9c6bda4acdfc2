// Package imageserver serves kernels, ramdisks and OS images to the lab's hosts.
// It records each download, and can hold, cut or corrupt that of an OS image.
package imageserver

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// OSPrefix starts the URL path of every OS image.
const OSPrefix = "/os/"

// RedirectPrefix, put before the path of any file, gives a path that redirects to it.
const RedirectPrefix = "/redirect"

// Server is an http.Handler for a set of files.
type Server struct {
	mu      sync.Mutex
	files   map[string]string
	log     io.Writer
	clients map[netip.Addr]*Client
}

// New returns a server for files, which maps URL paths such as "/tiny.raw" to
// paths on disk. It writes a line to log when each request ends.
func New(files map[string]string, log io.Writer) *Server {
	return &Server{files: files, log: log, clients: map[netip.Addr]*Client{}}
}

// Add serves one more file.
func (s *Server) Add(location, file string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[location] = file
}

func (s *Server) file(location string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[location]
}

// Client returns the handle on the downloads of the host whose first NIC has
// address, through any of its NICs. Each of their events goes to record.
func (s *Server) Client(address netip.Addr, record func(journal.Event)) *Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[address] = &Client{record: record, changed: make(chan struct{}), downloads: map[*download]bool{}}
	return s.clients[address]
}

// clientOf returns nil unless a known client is downloading an OS image.
func (s *Server) clientOf(r *http.Request) *Client {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || r.Method != http.MethodGet || !strings.HasPrefix(r.URL.Path, OSPrefix) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients[network.OtherNIC(peer.Addr(), 0)]
}

// ServeHTTP answers GET and HEAD, with ranges.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	reply := &reply{ResponseWriter: w, status: http.StatusOK}
	s.serve(reply, r)

	line := fmt.Sprintf("%s %s %s %s %d, %d bytes in %s", start.UTC().Format(journal.TimeLayout),
		r.RemoteAddr, r.Method, r.URL.EscapedPath(), reply.status, reply.bytes, time.Since(start).Round(time.Millisecond))
	if part := r.Header.Get("Range"); part != "" {
		line += fmt.Sprintf(", range %.100q", part)
	}
	if reply.err != nil {
		line += ", failed: " + reply.err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = fmt.Fprintln(s.log, line)
}

func (s *Server) serve(w *reply, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "images are read-only", http.StatusMethodNotAllowed)
		return
	}
	if target, found := strings.CutPrefix(r.URL.Path, RedirectPrefix); found && s.file(target) != "" {
		http.Redirect(w, r, target, http.StatusFound)
		return
	}
	path := s.file(r.URL.Path)
	if path == "" {
		http.NotFound(w, r)
		return
	}
	if err := s.send(w, r, path); err != nil {
		http.Error(w, "the image cannot be read", http.StatusInternalServerError)
		w.err = err
	}
}

func (s *Server) send(w *reply, r *http.Request, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	var content io.ReadSeeker = file
	if client := s.clientOf(r); client != nil {
		if strings.Contains(r.Header.Get("Range"), ",") {
			// ServeContent would read several ranges on a goroutine of its own. A server may send the whole.
			r = r.Clone(r.Context())
			r.Header.Del("Range")
		}
		download := client.begin(w, r, file, info.Size())
		defer download.end()
		content = download
	}
	http.ServeContent(w, r, "", info.ModTime(), content)
	return nil
}

// reply notes what a client was sent. Every byte of a body passes its Write.
type reply struct {
	http.ResponseWriter
	status int
	bytes  int64
	err    error
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(data []byte) (int, error) {
	n, err := r.ResponseWriter.Write(data)
	r.bytes += int64(n)
	r.err = err
	return n, err
}
