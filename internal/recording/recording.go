// Package recording saves the Redfish documents that a BMC serves, without what
// identifies its server, and serves them again in front of another BMC.
//
// A recording holds what a BMC serves, and not how it answers writes.
package recording

import (
	"encoding/json"
	"io"
	"net/url"
	"regexp"
	"strings"
)

const (
	// Format is the first field of a recording's file.
	Format = "beskar7-recording/v1"

	rootPath = "/redfish/v1"
)

type object = map[string]any

// Recording is a part of a BMC's Redfish tree. Its paths have no final slash.
type Recording struct {
	Format string `json:"format"`
	// System is the ComputerSystem that the BMC's address picked, if it picked one.
	System string `json:"system,omitempty"`
	// Incomplete means that the tree was larger than a recording may be.
	Incomplete bool `json:"incomplete,omitempty"`
	// Failures has the HTTP status of each resource that the BMC did not serve.
	Failures  map[string]int    `json:"failures,omitempty"`
	Resources map[string]object `json:"resources"`
}

// Write writes the recording's file, which is JSON.
func (r *Recording) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

var belowRoot = regexp.MustCompile(`(?i)(?:^|/)redfish/v1(/.*)?$`)

// pathOf returns the path of a link from the service root on, or "" if it leads elsewhere.
func pathOf(uri string) string {
	u, err := url.Parse(strings.TrimSpace(uri))
	if err != nil {
		return ""
	}
	parts := belowRoot.FindStringSubmatch(u.Path)
	if parts == nil {
		return ""
	}
	return strings.TrimRight(rootPath+parts[1], "/")
}

// at returns the value below a chain of properties, or nil.
func at(value any, names ...string) any {
	for _, name := range names {
		parent, _ := value.(object)
		value = parent[name]
	}
	return value
}

// uriOf reads a link, which is an object or a bare string.
func uriOf(value any) string {
	for _, candidate := range []any{value, at(value, "@odata.id"), at(value, "href")} {
		if uri, ok := candidate.(string); ok {
			return uri
		}
	}
	return ""
}

// linkAt returns the path of the link below a chain of properties, or "".
func linkAt(value any, names ...string) string { return pathOf(uriOf(at(value, names...))) }

func listAt(value any, names ...string) []any {
	list, _ := at(value, names...).([]any)
	return list
}

// membersOf also reads a collection as drafts of Redfish wrote it.
func membersOf(collection object) []any {
	for _, names := range [][]string{{"Members"}, {"links", "Member"}, {"Links", "Member"}} {
		if members := listAt(collection, names...); len(members) > 0 {
			return members
		}
	}
	return nil
}
