package redfish

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
)

// simulatePool observes a host on the simulated clock, with probes five minutes apart.
func simulatePool(t *testing.T, config fakebmc.Config, fault fakebmc.Fault, test func(*testing.T, *poolFixture)) {
	t.Helper()
	simulate(t, config, func(t *testing.T, r *fixture) {
		r.SetFault(fault)
		p := r.startPool(logr.Discard())
		p.interval = 5 * time.Minute
		p.observe()
		test(t, &p)
	})
}

// after lets simulated time pass, and returns what is then known.
func (p poolFixture) after(d time.Duration) *Observation {
	time.Sleep(d)
	synctest.Wait()
	return p.observe()
}

// run asks for a command once a second until it has succeeded, as a machine would.
func (p poolFixture) run(cmd Command) (took time.Duration) {
	p.t.Helper()
	for start := time.Now(); ; p.after(time.Second) {
		done, err := p.pool.Do(p.key, cmd)
		if done && err == nil {
			return time.Since(start)
		}
		require.Less(p.t, time.Since(start), time.Hour, err)
	}
}

func (p poolFixture) requestsFor(path string) int {
	return len(slices.DeleteFunc(p.Requests(), func(r fakebmc.Request) bool { return r.Path != path || !r.HadCredentials }))
}

func TestHowOftenABMCIsTried(t *testing.T) {
	slowDown := withHeader("Retry-After", "120", fakebmc.Status(http.StatusTooManyRequests))
	for name, tc := range map[string]struct {
		fault fakebmc.Fault
		// probes is their number in the first ten minutes.
		probes int
	}{
		"healthy":             {nil, 3},
		"unreachable":         {fakebmc.Status(http.StatusServiceUnavailable), 41},
		"refused credentials": {fakebmc.Status(http.StatusUnauthorized), 2},
		"another fault":       {fakebmc.Status(http.StatusNotAcceptable), 7},
		"asking for a pause":  {slowDown, 6},
	} {
		t.Run(name, func(t *testing.T) {
			simulatePool(t, quirky(), tc.fault, func(t *testing.T, p *poolFixture) {
				p.after(10 * time.Minute)
				assert.Equal(t, tc.probes, p.requestsFor(serviceRoot+"/"))
				assert.EqualValues(t, 1, p.changes.Load(), "a lasting fault is reported once")
			})
		})
	}
}

func TestAnOutageClearsByItself(t *testing.T) {
	simulatePool(t, quirky(), fakebmc.Status(http.StatusBadGateway), func(t *testing.T, p *poolFixture) {
		requireReason(t, p.after(time.Hour).Err, infrav1.BMCUnreachableReason)
		p.SetFault(nil)
		assert.Nil(t, p.after(15*time.Second).Err)
	})
}

func TestAWrongPasswordNeverKeepsTheAccountLocked(t *testing.T) {
	simulate(t, quirky(fakebmc.Lockout), func(t *testing.T, r *fixture) {
		r.login.Data["password"] = []byte("mistyped")
		p := r.startPool(logr.Discard())
		p.observe()
		requireReason(t, p.after(time.Hour).Err, infrav1.RedfishConnectionFailedReason)

		r.login.Data["password"], p.revision = []byte(password), "edited"
		p.observe()
		assert.Nil(t, p.after(lockoutWait).Err)
	})
}

func TestOneRefusedLoginIsTheLast(t *testing.T) {
	refuse := withHeader("Retry-After", "1", fakebmc.Status(http.StatusUnauthorized))
	simulatePool(t, quirky(), both(slowly(5*time.Second), refuse), func(t *testing.T, p *poolFixture) {
		require.Nil(t, p.after(time.Second), "the command comes while the probe waits for its answer")
		_, _ = p.pool.Do(p.key, command("on", (*Client).PowerOn))
		p.after(lockoutWait - time.Minute)
		assert.Equal(t, 2, p.logins(), "by Basic authentication, and for a session")
	})
}

func TestACommandThatAlwaysFailsBacksOffAlthoughProbesSucceed(t *testing.T) {
	simulatePool(t, quirky(), always(http.StatusNotAcceptable), func(t *testing.T, p *poolFixture) {
		for range 10 * 60 {
			_, _ = p.pool.Do(p.key, command("on", (*Client).PowerOn))
			p.after(time.Second)
		}
		assert.Len(t, p.Writes(), 7)
	})
}

func TestProbesComeALittleEarly(t *testing.T) {
	simulatePool(t, quirky(), nil, func(t *testing.T, p *poolFixture) {
		p.after(p.interval * 9 / 10)
		assert.Equal(t, 1, p.requestsFor(serviceRoot+"/"))
		p.after(p.interval/10 - time.Nanosecond)
		assert.Equal(t, 2, p.requestsFor(serviceRoot+"/"))
	})
}

func TestHostsThatShareAnAccountDoNotKeepItLockedInTurns(t *testing.T) {
	simulate(t, quirky(fakebmc.Lockout), func(t *testing.T, r *fixture) {
		r.login.Data["password"] = []byte("not yet set on the BMC")
		first := r.startPool(logr.Discard())
		second := first
		second.key.Name = "second"
		first.observe()
		first.after(lockoutWait / 2)
		second.observe()
		requireReason(t, second.after(time.Hour).Err, infrav1.RedfishConnectionFailedReason)

		// The revision stays, as it does when the account is fixed on the BMC.
		r.login.Data["password"] = []byte(password)
		require.NotNil(t, first.observe().Err)
		assert.Nil(t, first.after(lockoutWait).Err)
		assert.Nil(t, second.after(0).Err)
	})
}

func TestALockedOverrideIsClearedSoonAfterTheLockEnds(t *testing.T) {
	config := quirky(fakebmc.LockedInPOST, fakebmc.NoOnce)
	config.Lag = 4 * time.Minute
	simulatePool(t, config, nil, func(t *testing.T, p *poolFixture) {
		p.run(command("override", (*Client).SetNetworkBoot))
		p.run(command("on", (*Client).PowerOn))
		assert.Less(t, p.run(command("clear", (*Client).ClearBootOverride)), 3*config.Lag+20*time.Second)
		assert.Equal(t, fakebmc.BootDisk, p.NextBoot())
	})
}

func TestTheNextCommandDoesNotBelieveAStaleOff(t *testing.T) {
	for name, tc := range map[string]struct {
		next   func(*Client, context.Context) error
		resets []string
	}{
		"a second press would stop the server": {(*Client).PowerOn, []string{"PushPowerButton"}},
		"a release would leave it running":     {(*Client).ForceOff, []string{"PushPowerButton", "ForceOff"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulatePool(t, quirky(fakebmc.PowerLag, fakebmc.PowerButton), nil, func(t *testing.T, p *poolFixture) {
				p.run(command("on", (*Client).PowerOn))
				p.revision = "edited"
				p.observe()
				p.run(command("next", tc.next))
				assert.Equal(t, tc.resets, p.Resets())
			})
		})
	}
}

func TestAnInterfaceThatStopsAnsweringKeepsItsAddress(t *testing.T) {
	config := quirky()
	config.NICs = append(config.NICs, fakebmc.NIC{MAC: "52:54:00:00:00:0b", IPv4: "127.0.0.7"})
	simulatePool(t, config, nil, func(t *testing.T, p *poolFixture) {
		before := p.after(0)
		p.SetFault(under("EthernetInterfaces/1", fakebmc.Hang))
		assert.Equal(t, before, p.after(time.Hour))

		p.conn.Address = "http://example.com"
		p.observe()
		assert.Equal(t, []string{mac}, p.after(nicTimeout).System.Details.MACAddresses, "at another address it may be another server")
	})
}

// slowly answers after a delay.
func slowly(delay time.Duration) fakebmc.Fault {
	return func(w http.ResponseWriter, r *http.Request, bmc http.Handler) {
		select {
		case <-r.Context().Done():
		case <-time.After(delay):
			bmc.ServeHTTP(w, r)
		}
	}
}

func TestSlowInterfacesAreReadOverSeveralProbes(t *testing.T) {
	config := quirky()
	for _, last := range "123456" {
		config.NICs = append(config.NICs, fakebmc.NIC{MAC: "52:54:00:00:00:0" + string(last)})
	}
	simulatePool(t, config, under("EthernetInterfaces/", slowly(8*time.Second)), func(t *testing.T, p *poolFixture) {
		assert.Len(t, p.after(30*time.Second).System.Details.MACAddresses, 3)
		assert.Len(t, p.after(15*time.Minute).System.Details.MACAddresses, 7)
	})
}

func TestACommandIsBoundedInTime(t *testing.T) {
	simulatePool(t, quirky(), slowly(9*time.Second), func(t *testing.T, p *poolFixture) {
		p.after(time.Minute)
		endless := command("endless", func(c *Client, ctx context.Context) (err error) {
			for err == nil {
				_, err = c.IsOff(ctx)
			}
			return err
		})
		_, _ = p.pool.Do(p.key, endless)
		requireReason(t, p.after(commandTimeout).Err, infrav1.BMCUnreachableReason)
	})
}
