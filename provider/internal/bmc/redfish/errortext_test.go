package redfish

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// answering gives every request this answer.
func answering(status int, body string) fakebmc.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// quoted returns what the error of a probe has of the BMC's own text.
func (r *fixture) quoted(fault fakebmc.Fault) string {
	r.t.Helper()
	r.SetFault(fault)
	_, err := r.client().probe(r.t.Context())
	require.Error(r.t, err)
	_, text, _ := strings.Cut(err.Error(), `The BMC said: "`)
	return strings.TrimSuffix(text, `"`)
}

func TestTheBMCsOwnTextIsShownInAnyShape(t *testing.T) {
	const info = `[{"Message":"It is locked.","MessageId":"X.1.Locked","Resolution":"Unlock it."}]`
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		for _, tc := range [][2]string{
			{`{"error":{"code":"Base.1.GeneralError","message":"See ExtendedInfo.","@Message.ExtendedInfo":` + info + `}}`, "It is locked. (X.1.Locked)"},
			{`{"error":{"message":"Failed.","@Message.ExtendedInfo":` + info + `}}`, "It is locked. (X.1.Locked); Failed."},
			{`{"error":{"message":"It is locked.","code":"X.1.Locked","@Message.ExtendedInfo":` + info + `}}`, "It is locked. (X.1.Locked)"},
			{`{"@Message.ExtendedInfo":` + info + `}`, "It is locked. (X.1.Locked)"},
			{`{"Boot":{"Mode":"UEFI","Target@Message.ExtendedInfo":` + info + `}}`, "It is locked. (X.1.Locked)"},
			{`{"error":{"@Message.ExtendedInfo":{"Message":"No list"}}}`, "No list"},
			{`{"error":{"@Message.ExtendedInfo":["One","Two"]}}`, "One; Two"},
			{`{"error":{"code":17,"message":"Only this"}}`, "Only this"},
			{`{"error":{"message":"See @Message.ExtendedInfo.","@Message.ExtendedInfo":[{"MessageId":"iLO.2.Locked"}]}}`, "iLO.2.Locked"},
			{`{"Messages":[{"MessageID":"Base.0.Unknown","MessageArgs":["Boot","Pxe"]}]}`, "Base.0.Unknown (Boot, Pxe)"},
			{`{"error":"A string"}`, "A string"},
			{`{"error":{"message":{"lang":"en","value":"An object"}}}`, "en; An object"},
			{info, "It is locked. (X.1.Locked)"},
			{"\uFEFF\"A JSON\\nstring\"", "A JSON string"},
			{`{"error":"Unfinished`, `{"error":"Unfinished`},
			{"Plain\r\n\ttext\x1b\xff\n", "Plain text"},
			{"[17] Plain text", "[17] Plain text"},
			{"17 errors", "17 errors"},
			{"<!DOCTYPE html><style>b{}</style><script>go()</script><h1>Bad</h1><p>A &amp; B<br/>C", "Bad A & B C"},
			{gzipped("Packed"), "Packed"},
			{strings.Repeat("é", 100_000), strings.Repeat("é", maxErrorTextSize/2) + "..."},
			{strings.Repeat("x", 2*maxResponseSize), strings.Repeat("x", maxErrorTextSize) + "..."},
			{strings.Repeat(" ", maxResponseSize-4) + password, ""},
			{`{"error":{}}`, ""},
			{"", ""},
		} {
			assert.Equal(t, tc[1], r.quoted(answering(http.StatusBadRequest, tc[0])), "%.100s", tc[0])
		}
		for _, status := range []int{401, 403, 404, 409, 500, 503} {
			assert.Equal(t, "Why", r.quoted(answering(status, "Why")), status)
		}
	})
}

func TestTheTextOfAFailedTaskIsShown(t *testing.T) {
	for want, task := range map[string]fakebmc.Fault{
		`"No power; Started"`: answering(http.StatusOK,
			`{"TaskState":"Exception","Name":"Reset","Messages":[{"Message":"Started","Severity":"OK"},{"Message":"No power"}]}`),
		`"No power"`: answering(http.StatusBadRequest, `{"error":{"message":"No power"}}`),
	} {
		simulate(t, quirky(), func(t *testing.T, r *fixture) {
			r.SetFault(both(under("/task", task), located("/task", always(http.StatusAccepted))))
			assert.Contains(t, requireReason(t, r.client().PowerOn(t.Context()), infrav1.RedfishQueryFailedReason), want)
		})
	}
}

func TestTheBMCsTextHoldsNoSecret(t *testing.T) {
	const user = "operator7"
	for _, secret := range []string{`Zq9x "Wv&k/Jé+`, "Zq9x<b>Wvk", "Zq9x<Wvk", "Zq9x&amp;Wvk", "Zq9", "!#*?~^"} {
		header := base64.StdEncoding.EncodeToString([]byte(user + ":" + secret))
		var escaped string
		for _, b := range []byte(secret) {
			escaped += fmt.Sprintf("%%%02x", b)
		}
		simulate(t, quirky(), func(t *testing.T, r *fixture) {
			r.login.Data = map[string][]byte{"username": []byte(user), "password": []byte(secret)}
			for _, echo := range []string{
				secret, strings.ToUpper(secret), strconv.QuoteToASCII(secret), url.QueryEscape(secret), url.PathEscape(secret), escaped,
				html.EscapeString(secret), secret[:2] + "\x01" + secret[2:], secret[:2] + "\n" + secret[2:], base64.StdEncoding.EncodeToString([]byte(secret)),
				"user=" + user, "Basic " + header, url.QueryEscape(header), header[:12], header[5:],
			} {
				// The second puts the secret across the cut.
				for _, text := range []string{"Refused " + echo + " today", strings.Repeat("-", maxErrorTextSize-4) + " " + echo} {
					asJSON, err := json.Marshal(map[string]string{"error": text})
					require.NoError(t, err)
					for _, body := range []string{text, "<p>" + text + "</p>", string(asJSON), string(asJSON[:len(asJSON)-1])} {
						shown := r.quoted(answering(http.StatusBadRequest, body))
						rest := strings.NewReplacer("[withheld]", "", "[wi...", "", "Refused", "", "today", "", "Basic", "", "Bas...", "", "error", "").Replace(shown)
						assert.Empty(t, strings.Trim(rest, `- {}":.`), "%q in %.40q gives %.60q", echo, body, strings.TrimLeft(shown, "-"))
					}
				}
			}
		})
	}
}

func TestOnlyTheSecretsAreWithheld(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		assert.Equal(t, "No login for [withheld] with password [withheld] at 100%",
			r.quoted(answering(http.StatusUnauthorized, "No login for 'admin' with password "+password+" at 100%")))
		assert.Empty(t, r.quoted(raw("HTTP/1.1 400 Bad\r\nContent-Length: 99\r\n\r\nWrong: "+password[:5])), "the reply broke off")
	})
}

func TestAProxyCannotEchoItsLogin(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		var err error
		r.proxy, err = ParseProxy("http://gate:opensesame@127.0.0.1:1")
		require.NoError(t, err)
		assert.Equal(t, "Denied to [withheld]", r.quoted(answering(http.StatusForbidden, "Denied to gate opensesame")))
	})
}

func TestAnEchoOfTheAddressCannotBeUsedToGuessThePassword(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		echo := func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
			http.Error(w, "No resource "+strings.ReplaceAll(req.URL.Path, "/", " "), http.StatusBadRequest)
		}
		for _, path := range []string{"/" + password, "/letmein", "/hu/nt/er/2", systemsPath + "/" + password, systemsPath + "/letmein"} {
			r.conn.Address = "http://bmc1.lab" + path
			assert.Empty(t, r.quoted(echo), path)
		}
		r.conn.Address = "http://bmc1.lab" + fakebmc.SystemPath
		assert.NotEmpty(t, r.quoted(echo))
	})
}

// varying answers with another text each time.
func varying(status int, text func(try int) string) fakebmc.Fault {
	var tries atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, text(int(tries.Add(1))), status)
	}
}

func stamped(try int) string { return fmt.Sprintf("Request r%d failed at %s", try, time.Now()) }

func reworded(try int) string { return "N" + strings.Repeat("o", try) }

func TestATextThatChangesOnEachTryRarelyChangesTheMessage(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   fakebmc.Fault
		changes int
	}{
		"times and IDs":     {varying(http.StatusConflict, stamped), 1},
		"words":             {varying(http.StatusConflict, reworded), 1 + maxTextChanges},
		"words, and outage": {varying(http.StatusServiceUnavailable, reworded), 1},
	} {
		simulatePool(t, quirky(), tc.fault, func(t *testing.T, p *poolFixture) {
			assert.Contains(t, p.after(5*time.Minute).Err.Message, "The BMC said")
			assert.EqualValues(t, tc.changes, p.changes.Load(), name)
		})
	}
}

func TestHostsWaitOutALockTogetherWhateverTheBMCSays(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		r.SetFault(varying(http.StatusUnauthorized, reworded))
		first := r.startPool(logr.Discard())
		second := first
		second.key.Name = "second"
		first.observe()
		first.after(lockoutWait / 2)
		second.observe()
		second.after(lockoutWait - time.Second)
		assert.Equal(t, 3, r.logins(), "one for each host, and one for a session")
	})
}
