package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// taskWait is how long a write that was accepted as a task is followed.
const taskWait = 30 * time.Second

// version is a resource as it was last read.
type version struct {
	uri string
	// etags are those of the header and of the body, where there are any.
	etags []string
	// ifMatch is the tag with which the next PATCH is sent.
	ifMatch string
}

func newVersion(uri string, answer reply) *version {
	var body struct {
		ETag string `json:"@odata.etag"`
	}
	decode(answer.body, &body)
	etags := slices.DeleteFunc([]string{answer.header.Get("ETag"), body.ETag}, func(etag string) bool {
		return bareTag(etag) == "" || len(etag) > maxTextSize || !httpguts.ValidHeaderFieldValue(etag)
	})
	return &version{uri: uri, etags: etags, ifMatch: cmp.Or(etags...)}
}

func bareTag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `" `) }

// conditions returns each value of If-Match that some BMC insists on. "" is none.
func (v *version) conditions() []string {
	var all []string
	for _, etag := range v.etags {
		all = append(all, etag, `"`+bareTag(etag)+`"`)
	}
	return append(all, "", "*", bareTag(cmp.Or(v.etags...)))
}

// write sends a PATCH to a resource with the tag that was read, or a POST to
// one of its actions with none. BMCs refuse their own tags in many ways, so a
// failed precondition leads to a fresh tag and its other forms.
//
// If the BMC makes a task of the write, the result says where to follow it.
func (c *Client) write(ctx context.Context, method, uri string, of *version, payload any) (task, error) {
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
		return !refusalOf(err).precondition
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
	for _, etag := range fresh.conditions() {
		if !slices.Contains(tried, etag) && passes(etag) {
			of.ifMatch = etag
			break
		}
	}
	return taskOf(answer), err
}

// task is the URI at which a write can be followed, or empty.
type task string

func taskOf(answer reply) task {
	if answer.status != http.StatusAccepted {
		return ""
	}
	return task(answer.header.Get("Location"))
}

// follow waits until a task has ended or done, if set, says that its work shows. It
// reports whether the task is still running, as one does that waits for the
// next boot. A task that cannot be read has ended: the resource tells the rest.
func (c *Client) follow(ctx context.Context, t task, done func() (bool, error)) (running bool, err error) {
	// One at another origin is not followed, but the write stands.
	if _, err := c.resolve(string(t)); t == "" || err != nil {
		return false, nil
	}
	ended, err := poll(ctx, taskWait, func() (bool, error) {
		if done != nil {
			if shows, err := done(); shows || err != nil {
				return true, err
			}
		}
		return c.taskEnded(ctx, t)
	})
	return !ended, err
}

func (c *Client) taskEnded(ctx context.Context, t task) (bool, error) {
	answer, err := c.request(ctx, http.MethodGet, string(t), nil, nil)
	// The monitor of a task that has failed gives the answer that the write would have had.
	// Its path differs with each try, so the message leaves it out.
	failure := ineffective("The BMC at %s accepted a request, but its task failed. Check the BMC's log", c.transport.origin)
	if refused, ok := errors.AsType[*Error](err); ok && hasStatus(err, http.StatusBadRequest, http.StatusConflict) {
		failure.refusal, failure.quote, failure.Message = refused.refusal, refused.quote, failure.Message+refused.quote
		return true, failure
	}
	if err != nil && !dispensable(err) {
		return true, err
	}
	var resource struct {
		TaskState string
		Messages  any
	}
	decode(answer.body, &resource)
	switch strings.ToLower(resource.TaskState) {
	case "exception", "killed", "cancelled":
		return true, failure.quoting(c.transport.taskText(resource.Messages))
	case "completed":
		return true, nil
	case "":
		return answer.status != http.StatusAccepted, nil
	}
	return false, nil
}
