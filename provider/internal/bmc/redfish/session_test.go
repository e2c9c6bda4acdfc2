package redfish

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/accesstest"
)

func bySession(sessions fakebmc.Sessions, quirks ...fakebmc.Quirk) fakebmc.Config {
	config := quirky(quirks...)
	config.Sessions = &sessions
	return config
}

func (r *fixture) sessionLogins() int {
	return len(slices.DeleteFunc(r.Requests(), func(r fakebmc.Request) bool { return !strings.Contains(r.Body, "Password") }))
}

// another observes one more host on the same BMC.
func (p poolFixture) another(name string) poolFixture {
	p.key.Name = name
	p.observe()
	return p
}

// waitThen is a command that reads the server, lets time pass, and then powers it on.
func waitThen(pause time.Duration) Command {
	return command("wait", func(c *Client, ctx context.Context) error {
		if _, err := c.IsOff(ctx); err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		return c.PowerOn(ctx)
	})
}

// begin starts a command, and returns when it is under way.
func (p poolFixture) begin(cmd Command) {
	_, _ = p.pool.Do(p.key, cmd)
	p.after(time.Second)
}

func TestASessionBootsAServerWithEachQuirkAndIsClosed(t *testing.T) {
	for _, quirk := range fakebmc.Quirks() {
		// With room for one session only, a second would fail.
		simulateCase(t, string(quirk), bySession(fakebmc.Sessions{Limit: 1}, quirk), nil, func(t *testing.T, r *fixture) {
			r.conn.Address += fakebmc.SystemPath
			p := r.startPool(logr.Discard())
			p.observe()
			require.Nil(t, p.after(time.Minute).Err)
			p.run(command("boot", (*Client).SetNetworkBoot))
			p.run(command("on", (*Client).PowerOn))
			require.Nil(t, p.after(time.Minute).Err)
			assert.Equal(t, []string{fakebmc.BootNetwork}, r.Boots())
			assert.Empty(t, r.OpenSessions())
			assert.LessOrEqual(t, r.logins()-r.sessionLogins(), 2, "Basic authentication is tried at first only, with any redirect")
		})
	}
}

func TestTheHostsOfABMCShareOneSession(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{Limit: 1}), nil, func(t *testing.T, p *poolFixture) {
		p.begin(waitThen(time.Minute))
		logins := p.sessionLogins()
		for _, other := range []poolFixture{p.another("b"), p.another("c"), p.another("d")} {
			assert.Nil(t, other.after(time.Second).Err)
		}
		assert.Equal(t, logins, p.sessionLogins())
		assert.Len(t, p.OpenSessions(), 1, "the command still needs it")
		p.after(time.Minute)
		assert.True(t, p.PoweredOn())
		assert.Empty(t, p.OpenSessions())
	})
}

func TestAHostWithAnotherPasswordGetsNoShareInTheSession(t *testing.T) {
	simulate(t, bySession(fakebmc.Sessions{Limit: 1}), func(t *testing.T, r *fixture) {
		guess := r.login.DeepCopy()
		guess.Name, guess.Data["password"] = "guess", []byte("a guess")
		r.secrets = accesstest.Secrets(r.login, guess)
		p := r.startPool(logr.Discard())
		p.observe()
		p.begin(waitThen(time.Minute))

		intruder := p
		intruder.fixture = new(*r)
		intruder.conn.CredentialsSecretRef = "guess"
		intruder = intruder.another("intruder")
		assert.Nil(t, intruder.after(time.Second), "it waits for its turn")
		assert.Contains(t, intruder.after(2*time.Minute).Err.Message, "refused the credentials")
		assert.True(t, r.PoweredOn())
	})
}

func TestACommandOutlivesItsSession(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{Limit: 1, IdleTimeout: 30 * time.Second}), nil, func(t *testing.T, p *poolFixture) {
		assert.Less(t, p.run(waitThen(time.Minute)), 2*time.Minute)
		assert.Equal(t, []string{"On"}, p.Resets())
	})
}

func TestAWriteThatMeetsAnExpiredSessionIsGuardedAndSentAgain(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{}), nil, func(t *testing.T, p *poolFixture) {
		cmd, asked := command("on", (*Client).PowerOn), 0
		cmd.Allowed = func(context.Context) error {
			if asked++; asked == 1 {
				p.EndSessions()
			}
			return nil
		}
		p.run(cmd)
		assert.Equal(t, 2, asked)
		assert.Equal(t, []string{"On"}, p.Resets())
		assert.Empty(t, p.OpenSessions())
	})
}

func TestASessionThatCannotBeClosedIsUsedAgain(t *testing.T) {
	isLogout := func(r *http.Request) bool { return r.Method == http.MethodDelete }
	for name, tc := range map[string]struct {
		sessions fakebmc.Sessions
		fault    fakebmc.Fault
		open     int
	}{
		"no Location":       {fakebmc.Sessions{NoLocation: true}, nil, 0},
		"Location is afar":  {fakebmc.Sessions{NoLocation: true}, located("http://example.com"+fakebmc.SessionsPath+"/1", passOn), 0},
		"no path anywhere":  {fakebmc.Sessions{Unlisted: true}, nil, 1},
		"logout is refused": {fakebmc.Sessions{}, when(isLogout, fakebmc.Status(http.StatusForbidden)), 1},
		"logout hangs":      {fakebmc.Sessions{}, when(isLogout, fakebmc.Hang), 1},
	} {
		simulatePool(t, bySession(tc.sessions), tc.fault, func(t *testing.T, p *poolFixture) {
			assert.Nil(t, p.after(22*time.Minute).Err, name)
			assert.Len(t, p.OpenSessions(), tc.open, name)
		})
	}
}

func passOn(w http.ResponseWriter, r *http.Request, bmc http.Handler) { bmc.ServeHTTP(w, r) }

func TestManagersThatCrashDoNotFillTheTable(t *testing.T) {
	for name, tc := range map[string]struct{ showsAddress bool }{"by address": {true}, "by account": {false}} {
		simulateCase(t, name, bySession(fakebmc.Sessions{Limit: 5, ShowsAddress: tc.showsAddress}), nil, func(t *testing.T, r *fixture) {
			r.AddSession(fakebmc.Session{User: "admin", Type: "WebUI", Address: "::1"})
			r.AddSession(fakebmc.Session{User: "monitor", Type: "Redfish", Address: "::1"})
			others, dial := r.OpenSessions(), r.dial
			for range 10 {
				var dead atomic.Bool
				r.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
					if dead.Load() {
						return nil, net.ErrClosed
					}
					return dial(ctx, network, address)
				}
				p := r.startPool(logr.Discard())
				p.observe()
				require.Nil(t, p.after(time.Second).Err)
				p.begin(waitThen(time.Minute))
				dead.Store(true)
				p.pool.stop()
				synctest.Wait()
				assert.Subset(t, r.OpenSessions(), others)
				assert.LessOrEqual(t, len(r.OpenSessions())-len(others), map[bool]int{true: 1, false: 2}[tc.showsAddress])
				require.Greater(t, len(r.OpenSessions()), len(others), "the crash leaves one")
			}
		})
	}
}

func TestAPersonsSessionOnTheSameAccountIsLeft(t *testing.T) {
	for _, showsAddress := range []bool{true, false} {
		simulate(t, bySession(fakebmc.Sessions{ShowsAddress: showsAddress}), func(t *testing.T, r *fixture) {
			r.AddSession(fakebmc.Session{User: "admin", Type: "Redfish", Address: "::2"})
			p := r.startPool(logr.Discard())
			p.observe()
			require.Nil(t, p.after(time.Second).Err)
			assert.Len(t, r.OpenSessions(), 1)
		})
	}
}

func TestAManagerThatStopsLogsOut(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{}), nil, func(t *testing.T, p *poolFixture) {
		p.begin(waitThen(time.Minute))
		require.Len(t, p.OpenSessions(), 1)
		p.pool.stop()
		p.pool.running.Wait()
		assert.Empty(t, p.OpenSessions())
	})
}

func TestADeletedOrPausedHostSendsNoLogout(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{Limit: 1}), nil, func(t *testing.T, p *poolFixture) {
		p.begin(waitThen(time.Minute))
		sent := p.Requests()
		p.pool.Forget(p.key)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, sent, p.Requests())

		p.observe()
		assert.Nil(t, p.after(time.Second).Err, "it takes up the session that it left")
		assert.Empty(t, p.OpenSessions())
	})
}

func TestEachVersionOfASecretGetsOneSessionLogin(t *testing.T) {
	simulate(t, bySession(fakebmc.Sessions{}), func(t *testing.T, r *fixture) {
		r.login.Data["password"] = []byte("mistyped")
		p := r.startPool(logr.Discard())
		hosts := []poolFixture{p.another("a"), p.another("b"), p.another("c")}
		assert.Contains(t, hosts[0].after(time.Hour).Err.Message, "also for a session")
		assert.Equal(t, 1, r.sessionLogins())

		edit := func(version, password string) {
			r.login.ResourceVersion, r.login.Data["password"] = version, []byte(password)
			for i := range hosts {
				hosts[i].revision = version
				hosts[i].observe()
			}
		}
		edit("2", "mistyped")
		requireReason(t, hosts[0].after(time.Hour).Err, infrav1.RedfishConnectionFailedReason)
		assert.Equal(t, 2, r.sessionLogins())

		edit("3", password)
		for _, host := range hosts {
			assert.Nil(t, host.after(time.Second).Err)
		}
	})
}

func TestAWrongPasswordDoesNotLockAnAccountThatNeedsSessions(t *testing.T) {
	simulate(t, bySession(fakebmc.Sessions{}, fakebmc.Lockout), func(t *testing.T, r *fixture) {
		r.login.Data["password"] = []byte("mistyped")
		p := r.startPool(logr.Discard())
		p.observe()
		p.after(5 * time.Minute)
		r.login.Data["password"], p.revision = []byte(password), "edited"
		p.observe()
		assert.Nil(t, p.after(time.Second).Err)
	})
}

func TestAPasswordThatHasWorkedIsTriedAgainSlowly(t *testing.T) {
	simulatePool(t, bySession(fakebmc.Sessions{}), nil, func(t *testing.T, p *poolFixture) {
		other := p.another("b")
		require.Nil(t, other.after(time.Second).Err)
		p.SetPassword("for a while")
		before := p.logins()
		requireReason(t, p.after(time.Hour).Err, infrav1.RedfishConnectionFailedReason)
		assert.LessOrEqual(t, p.logins()-before, int(time.Hour/lockoutWait))
		p.SetPassword(password)
		assert.Nil(t, p.after(lockoutWait).Err)
	})
}

func TestAFullTableDoesNotUseUpTheLogin(t *testing.T) {
	simulate(t, bySession(fakebmc.Sessions{Limit: 1}), func(t *testing.T, r *fixture) {
		r.AddSession(fakebmc.Session{User: "other"})
		p := r.startPool(logr.Discard())
		p.observe()
		assert.Contains(t, p.after(lockoutWait-time.Second).Err.Message, "a session to spare")
		assert.Equal(t, 1, r.sessionLogins(), "the password may be wrong too")
		r.EndSessions()
		assert.Nil(t, p.after(2*time.Second).Err)
	})
}

func TestABMCWithoutSessionsGetsNoSessionLogin(t *testing.T) {
	simulate(t, quirky(), func(t *testing.T, r *fixture) {
		r.SetPassword("another")
		p := r.startPool(logr.Discard())
		p.observe()
		assert.Contains(t, p.after(time.Hour).Err.Message, "refused the credentials")
		assert.Empty(t, r.Writes())
	})
}

func TestTheTokenIsAsSecretAsThePassword(t *testing.T) {
	var token atomic.Value
	withToken := func(answer func(w http.ResponseWriter, token string)) fakebmc.Fault {
		return under(fakebmc.SystemPath, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			token.Store(r.Header.Get("X-Auth-Token"))
			answer(w, r.Header.Get("X-Auth-Token"))
		})
	}
	for name, fault := range map[string]fakebmc.Fault{
		"in an error": withToken(func(w http.ResponseWriter, token string) { http.Error(w, "bad token "+token, http.StatusBadRequest) }),
		"in a property": withToken(func(w http.ResponseWriter, token string) {
			fmt.Fprintf(w, `{"PowerState": "On", "Model": "of %s"}`, token)
		}),
	} {
		simulatePool(t, bySession(fakebmc.Sessions{}), fault, func(t *testing.T, p *poolFixture) {
			seen := p.after(time.Second)
			require.NotEmpty(t, token.Load(), name)
			assert.NotContains(t, fmt.Sprintf("%+v %v", seen.System, seen.Err), token.Load(), name)
		})
	}
}

func TestNeitherLoginNorTokenLeavesTheOrigin(t *testing.T) {
	const elsewhere = "http://example.com"
	away := located(elsewhere+fakebmc.SessionsPath, fakebmc.Status(http.StatusTemporaryRedirect))
	for name, fault := range map[string]fakebmc.Fault{
		"a link to the sessions":  serving(map[string]string{serviceRoot + "/": `{"Links": {"Sessions": "` + elsewhere + fakebmc.SessionsPath + `"}}`}),
		"a redirect of the login": under("Sessions", away),
		"a redirect in a session": under(fakebmc.SystemPath, away),
	} {
		var strays atomic.Int32
		watch := func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
			if r.Host != "bmc1.lab" {
				strays.Add(1)
			}
			bmc.ServeHTTP(w, r)
		}
		simulatePool(t, bySession(fakebmc.Sessions{}), both(watch, fault), func(t *testing.T, p *poolFixture) {
			assert.Contains(t, p.after(time.Second).Err.Message, "another scheme, host or port", name)
			assert.Zero(t, strays.Load(), name)
		})
	}
}
