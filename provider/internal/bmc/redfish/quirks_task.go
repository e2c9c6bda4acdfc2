package redfish

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/redfish"
)

// taskTimeout is how long the client waits for a task to end.
const taskTimeout = 30 * time.Second

// task is the URI of a task monitor, or empty.
type task string

func taskOf(answer reply) task {
	if answer.status != http.StatusAccepted {
		return ""
	}
	return task(answer.header.Get("Location"))
}

// awaitTask waits until the task ends, or until done, if set, sees its effect. It
// reports whether the task is still running, as it is if it waits for the next boot.
// A task that cannot be read counts as ended, and the caller checks the resource.
func (c *Client) awaitTask(ctx context.Context, t task, done func() (bool, error)) (running bool, err error) {
	// A task at another origin is not read, but the write still counts as accepted.
	if _, err := c.resolve(string(t)); t == "" || err != nil {
		return false, nil
	}
	ended, err := poll(ctx, taskTimeout, func() (bool, error) {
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
	failure := noEffect("The BMC at %s accepted a request, but its task failed. Check the BMC's log", c.transport.origin)
	if rejected, ok := errors.AsType[*Error](err); ok && hasStatus(err, http.StatusBadRequest, http.StatusConflict) {
		failure.errorResponse = rejected.errorResponse
		return true, failure.withBMCText(rejected.bmcText)
	}
	if err != nil && !isIgnorable(err) {
		return true, err
	}
	// redfish.Task decodes to nothing if its messages have an unexpected shape.
	var resource struct {
		TaskState redfish.TaskState
		Messages  any
	}
	decode(answer.body, &resource)
	is := func(state redfish.TaskState) bool {
		return strings.EqualFold(string(resource.TaskState), string(state))
	}
	switch {
	case is(redfish.ExceptionTaskState), is(redfish.KilledTaskState), is(redfish.CancelledTaskState):
		return true, failure.withBMCText(c.transport.taskText(resource.Messages))
	case is(redfish.CompletedTaskState):
		return true, nil
	case resource.TaskState == "":
		return answer.status != http.StatusAccepted, nil
	}
	return false, nil
}
