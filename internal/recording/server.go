package recording

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	serverTimeout = 2 * time.Minute
	maxBodySize   = 1 << 20
)

// send makes a request to the server's own BMC, with the client's login. It goes on if
// the client leaves, so that no write takes effect without an answer to log.
func (c *call) send(method, path string, payload object) (document object, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.request.Context()), serverTimeout)
	defer cancel()
	var body []byte
	if payload != nil {
		body, _ = json.Marshal(payload) // It was JSON before.
	}
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", c.request.Header.Get("Authorization"))
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.bmc.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxBodySize)); err != nil {
		return nil, err
	}
	_ = json.Unmarshal(body, &document) // The answer to a write may be empty.
	if response.StatusCode >= http.StatusMultipleChoices {
		message, _ := at(document, "error", "message").(string)
		return nil, &refusal{response.StatusCode, "GeneralError", cmp.Or(message, http.StatusText(response.StatusCode))}
	}
	return document, nil
}

// get returns no document for an empty path.
func (c *call) get(path string) (object, error) {
	if path == "" {
		return nil, nil
	}
	return c.send(http.MethodGet, path, nil)
}

func (c *call) readServer() (err error) {
	c.mu.Lock()
	path := c.serverSystem
	c.mu.Unlock()
	if path == "" {
		systems, err := c.serverMembers(rootPath + "/Systems")
		if err != nil {
			return err
		}
		if len(systems) != 1 {
			return &refusal{http.StatusInternalServerError, "InternalError", "The server's own BMC must have one system."}
		}
		path = systems[0]
	}
	c.server, err = c.get(path)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serverSystem = path
	return err
}

func (c *call) serverMembers(path string) (paths []string, err error) {
	collection, err := c.get(path)
	for _, member := range membersOf(collection) {
		paths = append(paths, linkAt(member))
	}
	return paths, err
}

// serverSlot returns the server's CD drive, or nil if it has none.
func (c *call) serverSlot() (object, error) {
	collection := linkAt(c.server, "VirtualMedia")
	if managers := listAt(c.server, "Links", "ManagedBy"); collection == "" && len(managers) > 0 {
		manager, err := c.get(linkAt(managers[0]))
		if err != nil {
			return nil, err
		}
		collection = linkAt(manager, "VirtualMedia")
	}
	paths, err := c.serverMembers(collection)
	for _, path := range paths {
		if slot, err := c.get(path); err != nil || takesCD(slot) {
			return slot, err
		}
	}
	return nil, err
}

// takesCD is also true of a slot that does not say what it takes.
func takesCD(slot object) bool {
	types := listAt(slot, "MediaTypes")
	return len(types) == 0 || slices.Contains(types, any("CD")) || slices.Contains(types, any("DVD"))
}
