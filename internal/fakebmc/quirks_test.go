package fakebmc

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// transcript is all that a naive client sees of a BMC with these quirks.
func transcript(t *testing.T, quirks ...Quirk) string {
	t.Helper()
	var seen strings.Builder
	synctest.Test(t, func(t *testing.T) {
		b := New(Config{Username: "admin", Password: "pw", NICs: []NIC{{MAC: "52:54:00:00:00:0a"}}, Quirks: quirks, Media: &Media{}, SecureBoot: new(true)})
		ask := func(password, method, path, body string) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			req, w := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
			req.SetBasicAuth("admin", password)
			defer func() { fmt.Fprintln(&seen, w.Code, w.Header(), w.Body, recover()) }()
			b.ServeHTTP(w, req)
		}
		drive := b.drivesPath() + "/" + cdDrive
		look := func() {
			for _, path := range []string{rootPath, systemsPath, SystemPath, settingsPath, nicsPath, nicsPath + "/0", badNICPath, secureBootPath, managerPath, b.drivesPath(), drive} {
				ask("pw", http.MethodGet, path, "")
			}
		}
		for _, step := range []string{"Once Pxe", "On", "On", "Disabled None", "Disabled Hdd UEFI", "ForceOff", "On"} {
			if boot := append(strings.Fields(step), ""); len(boot) > 2 {
				ask("pw", http.MethodPatch, SystemPath, fmt.Sprintf(
					`{"Boot":{"BootSourceOverrideEnabled":%q,"BootSourceOverrideTarget":%q,"BootSourceOverrideMode":%q}}`, boot[0], boot[1], boot[2]))
			} else {
				ask("pw", http.MethodPost, resetPath, `{"ResetType":"`+step+`"}`)
			}
			look()
		}
		ask("pw", http.MethodPatch, SystemPath, `{"Boot":{"BootSourceOverrideTarget":"Cd"}}`)
		for _, insert := range []string{`{"Image":"http://bmc/a.iso"}`, `{"Image":"http://bmc/a.img"}`, `{"Image":"http://bmc/a.iso","Inserted":true}`} {
			ask("pw", http.MethodPost, drive+ejectAction, "{}")
			ask("pw", http.MethodPost, drive+insertAction, insert)
			look()
			ask("pw", http.MethodPost, drive+ejectAction, "")
			look()
		}
		for range maxBadLogins {
			ask("wrong", http.MethodGet, SystemPath, "")
		}
		look()
	})
	return seen.String()
}

func TestEveryQuirkShows(t *testing.T) {
	plain := transcript(t)
	require.Equal(t, plain, transcript(t))
	require.NotEmpty(t, Quirks())
	for _, quirk := range Quirks() {
		assert.NotEqual(t, plain, transcript(t, quirk), "%s changes nothing that transcript asks for", quirk)
	}
}

func TestATaskBootsTheServerWhenItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		booted, start := make(chan string, 1), time.Now()
		b := New(Config{Username: "admin", Password: "pw", Quirks: []Quirk{Tasks}, Lag: 4 * time.Second, OnPower: func(source string) { booted <- source }})
		assert.Equal(t, http.StatusAccepted, send(b, "pw", http.MethodPost, resetPath, `{"ResetType":"On"}`))
		assert.Equal(t, BootDisk, <-booted)
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestOnlyTheAlternativesOfOneGroupExcludeEachOther(t *testing.T) {
	assert.True(t, NeedsMode.Excludes(RefusesMode))
	assert.False(t, Gzip.Excludes(NeedsETag))
}
