package callbackclient

import (
	"context"
	"net/http"
)

// Answers reports whether the manager, known by its certificate, answers one request.
// That carries no token and leaves no connection open, so it may be sent on any network.
func (c *Client) Answers(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.params.API, nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := c.http.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return true
}
