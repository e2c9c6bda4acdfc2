package redfish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/stmcginnis/gofish/common"
)

// decode reads the first JSON value of body into the fields that into has, and
// reports whether there was one. A field of an unexpected type is left empty.
//
// BMCs copy strings from hardware without escaping them, so control characters
// count as spaces.
func decode(body []byte, into any) bool {
	body = bytes.Clone(bytes.TrimPrefix(body, []byte("\uFEFF")))
	for i, b := range body {
		body[i] = max(b, ' ')
	}
	err := json.NewDecoder(bytes.NewReader(body)).Decode(into)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}

// link is a common.Link that may also be a bare string, which gofish reads as no link.
type link string

func (l *link) UnmarshalJSON(data []byte) error {
	var bare string
	var object common.Link
	// Any other value is no link, and no reason to stop decoding.
	_, _ = json.Unmarshal(data, &bare), json.Unmarshal(data, &object)
	*l = cmp.Or(link(bare), link(object), *l)
	return nil
}

// canonical returns the value that equals text apart from case and surrounding
// spaces, or else text.
func canonical[T ~string](text T, values ...T) T {
	for _, value := range values {
		if strings.EqualFold(strings.TrimSpace(string(text)), string(value)) {
			return value
		}
	}
	return text
}

// resolve turns a link from the BMC into a path. gofish joins endpoint and path
// as text, so anything but a rooted path could change the host.
func (c *Client) resolve(uri string) (string, error) {
	if uri = strings.TrimSpace(uri); strings.HasPrefix(uri, serviceRoot[1:]) {
		uri = "/" + uri
	}
	u, err := url.Parse(uri)
	if err != nil {
		return "", badLink(c.transport.origin)
	}
	if u.Scheme != "" || u.Host != "" {
		if !c.transport.grant.Covers(u) {
			return "", offOrigin(c.transport.origin)
		}
	} else if !strings.HasPrefix(u.Path, "/") {
		return "", offOrigin(c.transport.origin)
	}
	if path := u.RequestURI(); strings.HasPrefix(path, c.prefix+"/") {
		return path, nil
	}
	return c.prefix + u.RequestURI(), nil
}

// members returns the paths in a collection, up to maxMembers. gofish would fetch
// every member too, and follow a circle of pages for ever.
func (c *Client) members(ctx context.Context, collection link) ([]string, error) {
	var paths []string
	seen := map[string]bool{}
	for next, first := collection, true; next != "" && len(paths) < maxMembers; first = false {
		var page struct {
			Members []link
			Next    link `json:"Members@odata.nextLink"`
			// Links is where drafts of Redfish had the members.
			Links struct{ Member []link }
		}
		if _, err := c.get(ctx, string(next), &page); err != nil {
			return nil, err
		}
		if len(page.Members) == 0 {
			page.Members = page.Links.Member
		}
		before := len(paths)
		for _, member := range page.Members {
			if member == "" || len(paths) == maxMembers {
				continue
			}
			path, err := c.resolve(string(member))
			if err != nil {
				return nil, err
			}
			if key := strings.TrimRight(path, "/"); !seen[key] {
				seen[key], paths = true, append(paths, path)
			}
		}
		// A later page with nothing new means that the pages form a circle.
		if next = page.Next; !first && len(paths) == before {
			break
		}
	}
	return paths, nil
}

// parseMAC reads an Ethernet address with any separators or none. The
// placeholders of all zeros and all ones give "", as does any other text.
func parseMAC(text string) string {
	groups := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(":-.", r) || unicode.IsSpace(r) })
	for i, group := range groups {
		if len(groups) == 6 && len(group) == 1 {
			groups[i] = "0" + group
		}
	}
	digits := strings.TrimPrefix(strings.Join(groups, ""), "0x")
	mac, err := hex.DecodeString(digits)
	if err != nil || len(mac) != 6 || strings.Trim(digits, "0") == "" || strings.Trim(digits, "f") == "" {
		return ""
	}
	return net.HardwareAddr(mac).String()
}
