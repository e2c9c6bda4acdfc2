package httpserver

import (
	"fmt"
	"net/http"
	"path"
)

// Routes returns a handler for ServeMux patterns. Unlike a ServeMux it never
// redirects to a cleaner path: an inspector would not follow, and the answer
// would repeat a nonce.
func Routes(routes map[string]http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { NotFound(w) })
	for pattern, route := range routes {
		mux.Handle(pattern, route)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path.Clean("/"+r.URL.Path) {
			NotFound(w)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// NotFound answers 404, in the same words whatever the cause.
func NotFound(w http.ResponseWriter) { http.Error(w, "not found", http.StatusNotFound) }

// Only passes requests with one method to next. A method in a ServeMux pattern
// would let HEAD pass as GET, and a HEAD request must not spend a nonce.
func Only(method string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method {
			w.Header().Set("Allow", method)
			http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
			return
		}
		next(w, r)
	}
}

// WriteSecret answers 200 with a body that no proxy may keep.
func WriteSecret(w http.ResponseWriter, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", fmt.Sprint(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("Pragma", "no-cache")
	_, _ = w.Write(body) // A client that has gone away will ask again.
}
