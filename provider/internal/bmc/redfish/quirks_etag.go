package redfish

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// resourceRef is the URI of a resource, and the ETags that it had when it was read.
type resourceRef struct {
	uri string
	// etags are those of the header and of the body, where there are any.
	etags []string
	// ifMatch is the tag with which the next PATCH is sent.
	ifMatch string
}

func newResourceRef(uri string, answer reply) *resourceRef {
	var body struct {
		ETag string `json:"@odata.etag"`
	}
	decode(answer.body, &body)
	etags := slices.DeleteFunc([]string{answer.header.Get("ETag"), body.ETag}, func(etag string) bool {
		return bareTag(etag) == "" || len(etag) > maxTextSize || !httpguts.ValidHeaderFieldValue(etag)
	})
	return &resourceRef{uri: uri, etags: etags, ifMatch: cmp.Or(etags...)}
}

func bareTag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `" `) }

// ifMatchValues returns each value of If-Match that some BMC requires. "" stands for no header.
func (v *resourceRef) ifMatchValues() []string {
	var all []string
	for _, etag := range v.etags {
		all = append(all, etag, `"`+bareTag(etag)+`"`)
	}
	return append(all, "", "*", bareTag(cmp.Or(v.etags...)))
}

// write sends a PATCH with the ETag that was read, or a POST to an action with
// none. Many BMCs reject their own ETags, so after a failed precondition it reads
// a fresh one, and tries each way to send it.
//
// If the BMC answers with a task, that is returned.
func (c *Client) write(ctx context.Context, method, uri string, of *resourceRef, payload any) (task, error) {
	var (
		answer reply
		err    error
		tried  []string
	)
	passes := func(etag string) bool {
		headers := map[string]string{}
		if etag != "" {
			headers["If-Match"] = etag
		}
		answer, err = c.request(ctx, method, uri, payload, headers)
		tried = append(tried, etag)
		return !responseOf(err).precondition
	}
	first := ""
	if method == http.MethodPatch {
		first = of.ifMatch
	}
	if passes(first) {
		return taskOf(answer), err
	}
	fresh, readErr := c.get(ctx, of.uri, &struct{}{})
	if readErr != nil {
		return "", readErr
	}
	for _, etag := range fresh.ifMatchValues() {
		if !slices.Contains(tried, etag) && passes(etag) {
			of.ifMatch = etag
			break
		}
	}
	return taskOf(answer), err
}
