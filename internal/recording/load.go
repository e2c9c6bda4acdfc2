package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxSize bounds a recording's file, and all documents of a mockup together.
	maxSize = 64 << 20
	// maxEntries bounds the files and folders of a mockup.
	maxEntries = 50000

	mockupFile = "index.json"
	howToMake  = "make one with `kubectl b7 record`, or name a folder in the DMTF mockup layout"
)

// Load reads a recording's file, or a folder in the DMTF mockup layout, which has an
// index.json for each resource. The folder may begin at the service root or above it.
func Load(name string) (*Recording, error) {
	// Stat comes first, because opening a pipe blocks until it has a writer.
	switch info, err := os.Stat(name); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return loadMockup(name)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file; copy its content into one")
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// Read reads what Write has written.
func Read(from io.Reader) (*Recording, error) {
	var read Recording
	if _, err := decode(from, maxSize, &read); err != nil {
		return nil, fmt.Errorf("%w; %s", err, howToMake)
	}
	switch {
	case read.Format == "":
		return nil, errors.New("it is JSON, but no recording; " + howToMake)
	case read.Format != Format:
		return nil, fmt.Errorf("its format is %.40q, and this program reads %s; record it again with the same release", read.Format, Format)
	}
	recording := &Recording{Format: Format, System: pathOf(read.System), Incomplete: read.Incomplete, Resources: map[string]object{}, Failures: map[string]int{}}
	for uri, document := range read.Resources {
		if pathOf(uri) == "" || document == nil {
			return nil, fmt.Errorf("its resource %.100q is not a JSON object below %s; remove it", uri, rootPath)
		}
		recording.Resources[pathOf(uri)] = document
	}
	for uri, status := range read.Failures {
		if status < http.StatusMultipleChoices || status > 599 {
			return nil, fmt.Errorf("its failure %.100q has the status %d; give one from 300 to 599", uri, status)
		}
		recording.Failures[pathOf(uri)] = status
	}
	if read.System != "" && recording.Resources[recording.System] == nil {
		return nil, fmt.Errorf("its system %.100q is not among its resources; correct or remove that line", read.System)
	}
	return recording, nil
}

func loadMockup(name string) (*Recording, error) {
	folder, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	files, top := folder.FS(), ""
	for _, candidate := range []string{".", "v1", "redfish/v1"} {
		if _, err := fs.Stat(files, path.Join(candidate, mockupFile)); err == nil {
			top = candidate
		}
	}
	if top == "" {
		return nil, fmt.Errorf("it has neither %s nor redfish/v1/%[1]s; name the folder of one server's mockup", mockupFile)
	}
	if files, err = fs.Sub(files, top); err != nil {
		return nil, err
	}
	recording, entries, room := &Recording{Format: Format, Resources: map[string]object{}}, 0, maxSize
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxEntries {
			return fmt.Errorf("it has more than %d files and folders; remove those of logs and registries", maxEntries)
		}
		if err != nil || entry.Name() != mockupFile {
			return err
		}
		document, size, err := readDocument(files, name, room)
		if err != nil {
			return fmt.Errorf("%s: %w; correct or remove it", path.Join(top, name), err)
		}
		recording.Resources[path.Join(rootPath, path.Dir(name))], room = document, room-size
		return nil
	})
	return recording, err
}

func readDocument(files fs.FS, name string, limit int) (document object, size int, err error) {
	if info, err := fs.Stat(files, name); err != nil || !info.Mode().IsRegular() {
		return nil, 0, cmp.Or(err, errors.New("it is not a regular file"))
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	if size, err = decode(file, limit, &document); err == nil && document == nil {
		err = errors.New("it is not a JSON object")
	}
	return document, size, err
}

// decode reads JSON as editors and PowerShell save it.
func decode(from io.Reader, limit int, into any) (size int, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return 0, err
	}
	if len(data) > limit {
		return 0, fmt.Errorf("it takes the recording over %d MiB", maxSize>>20)
	}
	line := func(offset int64) int { return 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n")) }
	err = json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d is not JSON (%w)", line(syntax.Offset), err)
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("line %d has a JSON %s where none belongs", line(mistyped.Offset), strings.Fields(mistyped.Value)[0])
	}
	return len(data), err
}
