package redfish

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

func TestTheTagsThatWritesCarry(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		var sent []string
		reads := 0
		r.SetFault(both(func(w http.ResponseWriter, req *http.Request, bmc http.Handler) {
			assert.NotContains(t, req.Header.Get("Accept-Encoding"), "gzip", "it would change the tag")
			tag := req.Header.Get("If-Match")
			if req.Method != http.MethodGet {
				sent = append(sent, req.Method+" "+tag)
			} else if req.URL.Path == fakebmc.SystemPath {
				reads++
				w.Header().Set("ETag", fmt.Sprintf(`W/"%d"`, reads))
			}
			if tag != "" {
				w.WriteHeader(http.StatusPreconditionFailed)
				return
			}
			bmc.ServeHTTP(w, req)
		}, editing("@odata.etag", "Other")))
		c := r.client()
		require.NoError(t, c.SetNetworkBoot(t.Context()))
		require.NoError(t, c.PowerOn(t.Context()))
		assert.Equal(t, []string{`PATCH W/"1"`, `PATCH W/"2"`, `PATCH "2"`, "PATCH ", "POST "}, sent)
	})
}

func TestTheSettingsObjectGetsItsOwnTag(t *testing.T) {
	simulate(t, quirky(fakebmc.SettingsOnly, fakebmc.NeedsETag), func(t *testing.T, r *fixture) {
		require.NoError(t, r.client().SetNetworkBoot(t.Context()))
		onSettings := slices.DeleteFunc(r.Writes(), func(w fakebmc.Request) bool { return w.Path == fakebmc.SystemPath })
		assert.Len(t, onSettings, 1)
	})
}

func TestA403IsAboutTheAccountUnlessItNamesAReadOnlyProperty(t *testing.T) {
	for messageID, works := range map[string]bool{"PropertyNotWritable": true, "InsufficientPrivilege": false} {
		simulate(t, quirky(fakebmc.SettingsOnly), func(t *testing.T, r *fixture) {
			onSystem := func(req *http.Request) bool {
				return req.Method == http.MethodPatch && req.URL.Path == fakebmc.SystemPath
			}
			r.SetFault(when(onSystem, answering(http.StatusForbidden, `{"Boot@Message.ExtendedInfo":[{"MessageId":"Base.1.8.1.`+messageID+`"}]}`)))
			if err := r.client().SetNetworkBoot(t.Context()); works {
				require.NoError(t, err)
				assert.Equal(t, fakebmc.BootNetwork, r.NextBoot())
			} else {
				requireReason(t, err, infrav1.RedfishConnectionFailedReason)
				assert.Len(t, r.Writes(), 1)
			}
		})
	}
}

func TestEachFailedTaskGivesTheSameMessage(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		messages := map[string]bool{}
		for _, task := range []string{"/tasks/1", "/tasks/2"} {
			r.SetFault(both(under(task, fakebmc.Status(http.StatusBadRequest)), located(task, always(http.StatusAccepted))))
			messages[requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason)] = true
		}
		assert.Len(t, messages, 1)
	})
}

func TestThePausesBetweenTheAttemptsOfARead(t *testing.T) {
	for _, tc := range []struct {
		status     int
		retryAfter string
		requests   int
		paused     time.Duration
	}{
		{http.StatusTooManyRequests, "", maxAttempts, 3 * firstPause},
		{http.StatusTooManyRequests, "3", maxAttempts, 6 * time.Second},
		{http.StatusTooManyRequests, "60", 1, 0},
		{http.StatusInternalServerError, "60", maxAttempts, 3 * firstPause},
	} {
		simulate(t, quirky(), func(t *testing.T, r *fixture) {
			r.SetFault(withHeader("Retry-After", tc.retryAfter, answering(tc.status, "")))
			start := time.Now() // On the simulated clock.
			_, err := r.client().probe(t.Context())
			assert.True(t, hasStatus(err, tc.status), err)
			assert.Len(t, r.Requests(), tc.requests, tc)
			assert.Equal(t, tc.paused, time.Since(start), tc)
		})
	}
}
