package imageserver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyFilesAreRedirectedTo(t *testing.T) {
	server := New(map[string]string{osPath: "file"}, io.Discard)
	for path, want := range map[string]string{osPath: osPath, "//example.com/": ""} {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, RedirectPrefix+path, nil))
		assert.Equal(t, want, answer.Header().Get("Location"))
	}
}
