// Package imageserver serves kernels, ramdisks and OS images to the lab's hosts,
// and records each download.
package imageserver

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"sync"
	"time"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// Server is an http.Handler for a fixed set of files.
type Server struct {
	files map[string]string

	mu  sync.Mutex
	log io.Writer
}

// New returns a server for files, which maps URL paths such as "/tiny.raw" to
// paths on disk. It writes a line to log when each request ends.
func New(files map[string]string, log io.Writer) *Server {
	return &Server{files: maps.Clone(files), log: log}
}

// ServeHTTP answers GET and HEAD, with ranges.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	reply := &reply{ResponseWriter: w, status: http.StatusOK}
	s.serve(reply, r)

	line := fmt.Sprintf("%s %s %s %s %d, %d bytes in %s", start.UTC().Format(timeLayout),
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
	path, ok := s.files[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if err := send(w, r, path); err != nil {
		http.Error(w, "the image cannot be read", http.StatusInternalServerError)
		w.err = err
	}
}

func send(w http.ResponseWriter, r *http.Request, path string) error {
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
	http.ServeContent(w, r, "", info.ModTime(), file)
	return nil
}

// reply notes what a client was sent. Every byte of a body passes its Write.
type reply struct {
	http.ResponseWriter
	status int
	bytes  int64
	err    error
}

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
