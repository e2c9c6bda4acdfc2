package recording

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// mockup saves documents in the DMTF layout, below top.
func mockup(t *testing.T, top string, documents map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for path, document := range documents {
		save(t, filepath.Join(dir, top, path, mockupFile), document)
	}
	return dir
}

func TestARecordingIsReadAsToolsSaveIt(t *testing.T) {
	recording, err := Record(sourceOf(talkative))
	require.NoError(t, err)
	text := textOf(t, recording)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		loaded, err := Load(save(t, filepath.Join(t.TempDir(), "bmc.json"), saved))
		require.NoError(t, err)
		assert.Equal(t, recording, loaded)
	}
}

func TestAMockupMayBeginAboveItsRoot(t *testing.T) {
	for _, top := range []string{"", "v1", "redfish/v1"} {
		dir := mockup(t, top, talkative)
		if top != "" {
			save(t, filepath.Join(dir, top, "..", mockupFile), `{"v1": "/redfish/v1/"}`)
		}
		loaded, err := Load(dir)
		require.NoError(t, err, top)
		assert.Len(t, loaded.Resources, len(talkative), top)
		assert.Equal(t, "Contoso", loaded.Resources[rootPath+"/Systems/CZ2D1X0ABC"]["Manufacturer"], top)
	}
}

func TestWhatIsNoRecordingIsRefusedWithItsCause(t *testing.T) {
	file := func(text string) string { return save(t, filepath.Join(t.TempDir(), "bmc.json"), text) }
	escaping, piped := mockup(t, "", nil), mockup(t, "", map[string]string{"": "{}"})
	require.NoError(t, os.Symlink(file("{}"), filepath.Join(escaping, mockupFile)))
	require.NoError(t, os.Mkdir(filepath.Join(piped, "Systems"), 0o700))
	require.NoError(t, syscall.Mkfifo(filepath.Join(piped, "Systems", mockupFile), 0o600))
	const start = `{"format": "` + Format + `",` + "\n"
	for path, want := range map[string]string{
		file(""):                                     "line 1 is not JSON",
		file(start + `"resources": {,}}`):            "line 2 is not JSON",
		file(start + `"resources": []}`):             "line 2 has a JSON array",
		file(`{"Systems": {}}`):                      "no recording",
		file(`{"format": "beskar7-recording/v9"}`):   "its format is",
		file(start + `"resources": {"/etc": {}}}`):   `"/etc" is not`,
		file(start + `"failures": {"/redfish": 1}}`): "from 300 to 599",
		file(start + `"system": "/redfish/v1/S"}`):   "not among its resources",
		t.TempDir(): "neither index.json",
		escaping:    "neither index.json",
		piped:       "Systems/index.json: it is not a regular file",
		filepath.Join(piped, "Systems", mockupFile):                   "not a regular file",
		mockup(t, "", map[string]string{"": "{}", "Systems": "null"}): "Systems/index.json: it is not a JSON object",
	} {
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}
