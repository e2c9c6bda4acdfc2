package monitor

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/runs"
)

const (
	token    = "TOKEN0123456789"
	greeting = "# Hello from the test"
)

// noLab cannot say what its clusters hold, so no write to a BMC is a violation.
type noLab struct{}

func (noLab) HostArrived(_, _ string)           {}
func (noLab) FreeBoot(string, bool)             {}
func (noLab) DiskVersions(string) []int64       { return nil }
func (noLab) IsBlank(string, int) bool          { return true }
func (noLab) HasMedium(string) bool             { return false }
func (noLab) ServerAt(string) string            { return "" }
func (noLab) IsReleased(string, types.UID) bool { return false }

func (noLab) Current(string, []string) ([]*infrav1.PhysicalHost, []*infrav1.Beskar7Machine, bool) {
	return nil, nil, false
}

func secret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named("s"), Data: map[string][]byte{
		"plaintext-token": []byte(token), "value": []byte("#cloud-config\n" + greeting + "\n"),
	}}
}

// recorded returns the events of some kinds, each as its host, value and text.
func recorded(m *Monitor, kinds ...journal.Kind) (events []string) {
	for _, event := range m.Events(0, math.MaxInt) {
		if slices.Contains(kinds, event.Kind) {
			events = append(events, event.Host+"|"+event.Value+"|"+event.Text)
		}
	}
	return events
}

func logWith(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "log")
	appendTo(t, path, strings.Join(lines, "\n")+"\n")
	return path
}

func TestAConsoleComesBeforeThePowerChangeThatEndsIt(t *testing.T) {
	m := New(noLab{}, io.Discard)
	m.FollowConsole("a", logWith(t, "\x1b[2Jbye\a"))
	m.Power("a", journal.Off)
	assert.Equal(t, []string{`a||bye\a`, "a|Off|powered off"}, recorded(m, journal.Console, journal.Power))
}

func TestOnlyTheOSMayShowItsUserData(t *testing.T) {
	m := New(noLab{}, io.Discard)
	m.Checker.Secret(secret())
	m.FollowConsole("a", logWith(t, "tiny: user-data: "+greeting, "inspector: got "+greeting))
	assert.Equal(t, []string{
		"a||tiny: user-data: " + greeting,
		"a||inspector: got [secret]",
		"a|no-secret-shown|no-secret-shown: the console of a shows the bootstrap data in the Secret s",
	}, recorded(m, journal.Console, journal.Violation))
}

func TestASecretThatIsLearntLateIsFoundAndHidden(t *testing.T) {
	var violations strings.Builder
	m := New(noLab{}, &violations)
	m.FollowConsole("a", logWith(t, "cmdline: "+token))
	m.FollowBMC("a", logWith(t, "Traceback "+token))
	m.Search("the manager's log", logWith(t, token))
	require.Empty(t, recorded(m, journal.Violation))
	m.Checker.Secret(secret())
	assert.Equal(t, []string{"a||cmdline: [secret]"}, recorded(m, journal.Console))
	assert.Regexp(t, `^\S+Z no-secret-shown: the console of a shows the token in the Secret s
\S+Z no-secret-shown: the log of the BMC of a shows the token in the Secret s
\S+Z no-secret-shown: the manager's log shows the token in the Secret s
$`, violations.String())
}

func TestALongTextIsClippedWithoutHalvingASecret(t *testing.T) {
	m, long := New(noLab{}, io.Discard), strings.Repeat("secret ", maxKept)
	m.Checker.Secret(&corev1.Secret{Data: map[string][]byte{"plaintext-token": []byte(long)}})
	m.Record(journal.Event{Text: long + "!"})
	m.Record(journal.Event{Text: "x" + strings.Repeat("é", maxLine)})
	m.Record(journal.Event{Text: strings.Repeat("x", maxText-8) + token})
	m.Checker.Secret(secret())
	assert.Equal(t, []string{
		"||[secret]!", "||x" + strings.Repeat("é", maxText/2-1) + "…", "||" + strings.Repeat("x", maxText-8) + "[secret]",
	}, recorded(m, ""))
	assert.LessOrEqual(t, len(m.journal.After(1, 1)[0].Text), maxKept+len("…"))
}

func TestABMCsLogGivesTheRequestsOfOthers(t *testing.T) {
	m := New(noLab{}, io.Discard)
	m.FollowBMC("a", logWith(t,
		`2030-01-02T03:04:05.006Z  * Running on https://127.0.0.3:443`,
		`2030-01-02T03:04:05.006Z 127.0.0.1 "GET /own HTTP/1.1" 200 -`,
		`2030-01-02T03:04:05.006Z 127.0.0.2 "PATCH /redfish/v1/Systems/1 HTTP/1.1" 204 -`))
	assert.Equal(t, []journal.Event{{
		Seq: 1, Time: time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC), Kind: journal.BMC, Host: "a", Value: "PATCH", Status: 204, Text: "PATCH /redfish/v1/Systems/1 204",
	}}, m.Events(0, 10))
}

func TestANetworkBootIsSeenWithoutAsking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, path := New(noLab{}, io.Discard), logWith(t)
		m.FollowDHCP(path, map[netip.Addr]string{netip.MustParseAddr("127.0.0.2"): "a"})
		go m.ReadLogs(t.Context())
		synctest.Wait()
		appendTo(t, path, "dnsmasq-tftp[7]: sent /t/ipxe.efi to 127.0.0.2\n"+
			"dnsmasq-tftp[7]: sent /t/a.ipxe to 127.0.0.3\ndnsmasq-tftp[7]: sent /t/a.ipxe to 127.0.0.2\n")
		<-time.After(2 * readInterval)
		assert.Len(t, m.journal.After(0, 10), 1)
		assert.Equal(t, []string{"a||booting from the network"}, recorded(m, journal.Netboot))
	})
}

func TestADriverStartsWithIPXEAndWithTheInspectorOnAnyNIC(t *testing.T) {
	m, path := New(noLab{}, io.Discard), logWith(t)
	var starts []string
	m.DriverStarts = func(host string) { starts = append(starts, host) }
	m.FollowDHCP(path, map[netip.Addr]string{netip.MustParseAddr("10.77.0.100"): "a"})
	appendTo(t, path, "dnsmasq-tftp[7]: sent /t/undionly.kpxe to 10.77.1.100\ndnsmasq-tftp[7]: sent /t/ipxe.pxe to 10.77.1.100\n")
	m.CatchUp()
	m.ConsoleLine("b", "SeaBIOS")
	m.ConsoleLine("b", "inspector: loading drivers")
	assert.Equal(t, []string{"a", "b"}, starts)
}

func TestTheDecoy(t *testing.T) {
	const sent = "|no-credential-to-decoy|no-credential-to-decoy: the decoy was sent the token in the Secret s"
	broken := iotest.ErrReader(io.ErrUnexpectedEOF)
	for name, test := range map[string]struct {
		path, shown string
		body        io.Reader
		want        []string
	}{
		"no credential":          {"/a", "/a", nil, nil},
		"in the path":            {"/" + token, "/[secret]", broken, []string{sent}},
		"in a body that is torn": {"/a", "/a", io.MultiReader(strings.NewReader(token), broken), []string{sent}},
	} {
		t.Run(name, func(t *testing.T) {
			m, reply := New(noLab{}, io.Discard), httptest.NewRecorder()
			m.Checker.Secret(secret())
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, test.path, test.body)
			m.Decoy(reply, request)
			assert.Equal(t, http.StatusUnauthorized, reply.Code)
			assert.Contains(t, reply.Header().Get("WWW-Authenticate"), "Basic")
			assert.Equal(t, []string{"|POST|the decoy got POST " + test.shown + " from " + request.RemoteAddr}, recorded(m, journal.Decoy))
			assert.Equal(t, test.want, recorded(m, journal.Violation))
		})
	}
}

func TestViolationsDoNotFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var violations strings.Builder
		m, same := New(noLab{}, &violations), journal.Event{Kind: journal.Violation, Text: "one\nline"}
		m.violated(same)
		m.violated(same)
		assert.Len(t, recorded(m, journal.Violation), 1)
		<-time.After(repeatWindow)
		m.violated(same)
		assert.Equal(t, 2, strings.Count(violations.String(), "Z one line\n"))
		for i := range maxViolations {
			m.violated(journal.Event{Text: fmt.Sprint(i)})
		}
		assert.Equal(t, maxViolations, strings.Count(violations.String(), "\n"))
	})
}

func TestAnEraseIsRecordedAndCountedApartFromItsPowerOn(t *testing.T) {
	m, host := New(noLab{}, io.Discard), &infrav1.PhysicalHost{ObjectMeta: named("a")}
	host.Annotations = map[string]string{infrav1.JobAnnotation: "{}"}
	m.host(host, change{})
	m.SimPower("a", journal.On)
	assert.Equal(t, runs.Counts{FreeBoots: 1}, m.Counts("a"))
	m.ConsoleLine("a", "inspector: mode erase")

	host.Spec.ConsumerRef = &corev1.ObjectReference{Name: "m"}
	m.host(host, change{})
	m.SimPower("a", journal.Reboot)
	assert.Equal(t, runs.Counts{Boots: 1, FreeBoots: 1, Erases: 1}, m.Counts("a"))
	assert.Equal(t, []string{"a|Erasing|the inspector runs to erase the host"}, recorded(m, journal.Run))
}
