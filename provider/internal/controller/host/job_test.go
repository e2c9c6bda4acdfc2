package host_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/memory"
)

func (b *oneHost) job() *ownership.Job { return ownership.JobOf(b.h()) }

func (b *oneHost) change(change func(*infrav1.PhysicalHost)) {
	b.t.Helper()
	edit(b.testEnv, b.h(), change)
	b.settle()
}

func (b *oneHost) setCleaning(mode infrav1.CleaningMode, request string) {
	b.t.Helper()
	b.change(func(h *infrav1.PhysicalHost) { h.Spec.Cleaning = &infrav1.Cleaning{Mode: mode, Request: request} })
}

func (b *oneHost) askInspection(request string) {
	b.t.Helper()
	b.change(func(h *infrav1.PhysicalHost) { h.Spec.Inspection = &infrav1.Inspection{Request: request} })
}

func (b *oneHost) power(state string) {
	b.t.Helper()
	b.probe(&redfish.Observation{System: redfish.System{PowerState: state}})
	b.settle()
}

func (b *oneHost) cleaned() metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(b.h().Status.Conditions, infrav1.HostCleanedCondition), metav1.Condition{})
}

// finishCommand plays the BMC worker for the command that is waiting.
func (b *oneHost) finishCommand(name string, work func()) {
	b.t.Helper()
	c := b.pool.commands["h"]
	require.NotNil(b.t, c, "there is no command")
	require.Contains(b.t, c.ID, name)
	require.NoError(b.t, c.Allowed(b.ctx))
	work()
	c.done = true
	b.settle()
}

// bootJob starts the server, which fetches its script.
func (b *oneHost) bootJob() {
	b.t.Helper()
	b.finishCommand("/boot/", b.issueForJob)
	b.power("On")
	require.NoError(b.t, b.tokens().Consume(b.ctx, b.credentials(), "server", nil, time.Now()))
	b.settle()
}

func (b *oneHost) issueForJob() {
	require.NoError(b.t, b.tokens().KeepInspector(b.ctx, b.h(), inspectorURL))
	_, err := b.tokens().Issue(b.ctx, b.h(), token.Purpose(b.job().Mode), nil, fixture.Timeouts, time.Now())
	require.NoError(b.t, err)
}

func (b *oneHost) powerOffJob() {
	b.t.Helper()
	b.settle()
	b.finishCommand("/power-off", func() { b.probe(healthy()) })
}

// startErase takes a free host into the erase that a request asks for.
func (b *oneHost) startErase() {
	b.t.Helper()
	b.change(func(h *infrav1.PhysicalHost) {
		installs.Edit(h, func(record *installs.Record) {
			record.Add(installs.Install{Install: wire.Install{ID: "os"}})
			record.NoteInspector(inspectorURL, wire.Report{Features: []string{wire.FeatureErase}})
		})
	})
	b.setCleaning("", "1")
	b.bootJob()
}

// move replaces the host with a copy that has another UID and no status. A restore brings no Secret.
func (b *oneHost) move(withSecret bool) {
	b.t.Helper()
	edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Finalizers = nil })
	old, secret, seen := b.h().DeepCopy(), b.secret("h").DeepCopy(), b.pool.watched["h"].seen
	b.delete(old)
	b.create(&infrav1.PhysicalHost{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "h", Annotations: old.Annotations}, Spec: old.Spec})
	if secret != nil {
		b.delete(secret)
		if secret.ObjectMeta = token.OwnedMeta(b.h(), token.SecretSuffix); withSecret {
			b.create(secret)
		}
	}
	b.restart()
	b.settle()
	b.probe(seen)
	b.settle()
}

func TestARequestErasesOnce(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		assert.Equal(t, infrav1.StateCleaning, b.h().Status.State)
		b.call(wire.RouteEraseProgress, `{"disk":"sda","method":"writing zeroes","done":999000000,"total":2000000000}`)
		b.settle()
		assert.Equal(t, "Erasing sda (writing zeroes): 49% of 2.0 GB", b.cleaned().Message)

		b.call(wire.RouteCleaned, "")
		b.settle()
		assert.Equal(t, infrav1.StateCleaning, b.h().Status.State, "the server is still on")
		b.powerOffJob()
		assert.Equal(t, infrav1.StateAvailable, b.h().Status.State)
		assert.Equal(t, metav1.ConditionTrue, b.cleaned().Status)
		assert.Empty(t, installs.Of(b.h()).Installs)
		assert.Empty(t, b.secretValue("h", "plaintext-token"))

		b.setCleaning("", "")
		b.setCleaning("", "1")
		assert.Nil(t, b.job(), "a request that is put back is not new")
	})
}

func TestADebtOutlastsAReplaceOfTheHost(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		host := b.h().DeepCopy()
		host.Status.InspectionReport = &infrav1.InspectionReport{Timestamp: metav1.Now(), Report: wire.Report{
			InstallID: "os", TargetDisk: "sda", Features: []string{wire.FeatureErase},
		}}
		require.NoError(t, b.tokens().Client.Status().Update(b.ctx, host))

		b.change(func(h *infrav1.PhysicalHost) { h.Annotations = nil })
		assert.Equal(t, infrav1.CleaningOwedReason, b.cleaned().Reason)
		require.Len(t, installs.Of(b.h()).Installs, 1)
		assert.Equal(t, "os", installs.Of(b.h()).Installs[0].ID)
	})
}

func TestAnInspectorIsSentAnEraseOnlyOnceItHasAnnouncedIt(t *testing.T) {
	for report, erases := range map[string]bool{`{"features":["erase"]}`: true, `{}`: false} {
		withOneHost(t, report, available, func(t *testing.T, b *oneHost) {
			b.setCleaning(infrav1.CleaningFull, "1")
			assert.Equal(t, wire.ModeInspect, b.job().Mode)
			b.bootJob()
			b.call(wire.RouteInspection, report)
			b.powerOffJob()
			if erases {
				assert.Equal(t, wire.ModeErase, b.job().Mode)
			} else {
				assert.Nil(t, b.job())
				assert.Equal(t, infrav1.CleaningSkippedReason, b.cleaned().Reason)
			}
		})
	}
}

func TestOnlyAnEraseThatGetsNoFurtherTimesOut(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		for _, done := range []int{1, 2, 3, 4, 5, 6, 6} {
			assert.Equal(t, infrav1.StateCleaning, b.h().Status.State)
			time.Sleep(fixture.Timeouts.Cleaning - time.Minute)
			b.call(wire.RouteEraseProgress, fmt.Sprintf(`{"disk":"sda","done":%d}`, done))
			b.settle()
		}
		time.Sleep(time.Minute)
		b.powerOffJob()
		assert.Equal(t, infrav1.CleaningTimedOutReason, b.cleaned().Reason)
		assert.Contains(t, b.h().Status.ErrorMessage, "sda")
	})
}

func TestAFailedEraseHoldsTheHostUntilAnOperatorActs(t *testing.T) {
	for mode, want := range map[infrav1.CleaningMode]infrav1.HostState{infrav1.CleaningOSDisk: infrav1.StateCleaning, infrav1.CleaningDisabled: infrav1.StateAvailable} {
		withOneHost(t, string(mode), available, func(t *testing.T, b *oneHost) {
			b.startErase()
			b.call(wire.RouteCleanFailed, `{"reason":"sda is read-only"}`)
			b.powerOffJob()
			b.probe(fault(infrav1.BMCUnreachableReason))
			b.settle()
			b.power("Off")
			b.move(true)
			assert.Equal(t, infrav1.StateError, b.h().Status.State)
			assert.Contains(t, b.h().Status.ErrorMessage, "sda is read-only")
			assert.Empty(t, b.pool.commands)

			b.setCleaning(mode, "2")
			assert.Equal(t, want, b.h().Status.State)
			assert.Len(t, installs.Of(b.h()).Installs, 1)
		})
	}
}

func TestARebootCountsOnceWhileTheCacheLacksItsCredentials(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		b.api.Lag("Secret")
		b.power("Off")
		b.bootJob()
		b.api.CatchUp()
		b.settle()
		assert.Equal(t, 2, b.job().Boots)
	})
}

func TestAnInspectionWaitsQuietlyWhileAnotherHostUsesItsServer(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		twin := newHost("twin")
		twin.Spec.RedfishConnection = b.h().Spec.RedfishConnection
		fixture.Claim(twin, newMachine("m"))
		b.create(twin)
		twin.Status.State = infrav1.StateReady
		require.NoError(t, b.api.Client(user).Status().Update(b.ctx, twin))

		b.askInspection("1")
		assert.Empty(t, b.pool.commands)
		b.delete(twin)
		b.settle()
		b.bootJob()
	})
}

func TestAJobThatWaitsPastItsDeadlineIsNotPolledFaster(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		time.Sleep(fixture.Timeouts.Cleaning)
		b.settle()
		result, err := b.hosts.Reconcile(b.ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(b.h())})
		require.NoError(t, err)
		assert.Equal(t, 10*time.Second, result.RequeueAfter)
	})
}

func TestARequestIsNotLostToAnEraseThatIsBeingSkipped(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		b.setCleaning(infrav1.CleaningDisabled, "1")
		b.setCleaning(infrav1.CleaningFull, "2")
		b.powerOffJob()
		require.NotNil(t, b.job())
		assert.Equal(t, infrav1.CleaningFull, b.job().Cleaning)
	})
}

func TestAMovedHostTouchesItsServerOnlyOnceThatIsOff(t *testing.T) {
	withOneHost(t, "in the middle", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		b.move(true)
		assert.Equal(t, infrav1.StateCleaning, b.h().Status.State)
		assert.Empty(t, b.pool.commands)
		b.power("Off")
		b.bootJob()
		assert.Equal(t, b.h().UID, b.job().Host)
	})
	for _, route := range []wire.Route{wire.RouteCleaned, wire.RouteCleanFailed} {
		withOneHost(t, "at the end", available, func(t *testing.T, b *oneHost) {
			b.startErase()
			b.move(true)
			b.call(route, "")
			b.settle()
			assert.Empty(t, b.pool.commands)
			assert.Contains(t, b.cleaned().Message, infrav1.AllowPowerOffAnnotation)
			b.power("Off")
			b.powerOffJob()
			assert.False(t, b.job().Active())
		})
	}
	withOneHost(t, "restored", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		b.power("Off")
		b.move(false)
		time.Sleep(time.Minute)
		b.settle()
		assert.Equal(t, infrav1.CleaningFailedReason, b.cleaned().Reason)
		assert.Empty(t, b.pool.commands)
	})
}

func TestAMovedInspectionGoesOnIfItsTokenArrives(t *testing.T) {
	start := func(b *oneHost) (id string) {
		b.askInspection("1")
		b.finishCommand("/boot/", b.issueForJob)
		b.power("On")
		return b.job().ID
	}
	inspected := func(b *oneHost) *metav1.Condition {
		return meta.FindStatusCondition(b.h().Status.Conditions, infrav1.HostInspectedCondition)
	}
	withOneHost(t, "before the server has fetched its script", available, func(t *testing.T, b *oneHost) {
		start(b)
		b.move(true)
		assert.True(t, b.credentials().Current())
		assert.Contains(t, inspected(b).Message, "moved")

		time.Sleep(fixture.Timeouts.Inspection + time.Second)
		b.settle()
		assert.Equal(t, infrav1.InspectionTimedOutReason, inspected(b).Reason)
		assert.Contains(t, inspected(b).Message, infrav1.AllowPowerOffAnnotation)
		assert.Empty(t, b.pool.commands)
	})
	withOneHost(t, "restored", available, func(t *testing.T, b *oneHost) {
		id := start(b)
		b.move(false)
		assert.Equal(t, id, b.job().ID, "the token may yet come")
		time.Sleep(time.Minute)
		b.settle()
		assert.NotEqual(t, id, b.job().ID)
		assert.Empty(t, b.pool.commands)
		b.power("Off")
		b.bootJob()
	})
}

// The walk has no release by a machine, and no new request on a free host that has been seen.
func TestNothingButAReleaseOrARequestErases(t *testing.T) {
	modes := []infrav1.CleaningMode{"", infrav1.CleaningOSDisk, infrav1.CleaningMetadata, infrav1.CleaningFull, infrav1.CleaningDisabled}
	for seed := range uint64(20) {
		withOneHost(t, fmt.Sprint(seed), ready, func(t *testing.T, b *oneHost) {
			random := rand.New(rand.NewPCG(seed, 0))
			fresh := func() string { return fmt.Sprint(random.Uint64()) }
			b.change(func(h *infrav1.PhysicalHost) {
				installs.Edit(h, func(r *installs.Record) {
					r.NoteInspector(inspectorURL, wire.Report{Features: []string{wire.FeatureErase}})
				})
			})
			b.api.Admit = func(r memory.Request) memory.Fate {
				h := b.h()
				require.True(t, h == nil || ownership.JobOf(h) == nil || ownership.JobOf(h).Cleaning == "", "an erase has begun")
				return b.admit(r)
			}
			steps := []func(){
				b.release,
				func() { b.restart(); b.settle(); b.power("Off") },
				func() { b.power("On") },
				func() { b.power("Off") },
				func() { b.probe(fault(infrav1.BMCUnreachableReason)) },
				func() { time.Sleep(time.Hour) },
				func() { b.askInspection(fresh()) },
				func() { b.setCleaning(modes[random.IntN(len(modes))], b.h().CleaningRequest()) },
				func() { b.move(random.IntN(2) == 0) },
				func() {
					edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Spec.Cleaning = &infrav1.Cleaning{Request: fresh()} })
					b.move(random.IntN(2) == 0)
				},
				func() {
					b.claim("m" + fresh())
					b.setCleaning(infrav1.CleaningFull, fresh())
				},
			}
			for range 30 {
				steps[random.IntN(len(steps))]()
				b.settle()
			}
			assert.Len(t, installs.Of(b.h()).Installs, 1, "the debt is kept")
		})
	}
}

func TestAnEraseThatWasPutOffWaitsOutMaintenance(t *testing.T) {
	withOneHost(t, "", available, func(t *testing.T, b *oneHost) {
		b.startErase()
		b.call(wire.RouteCleaned, "")
		b.settle()
		job := ownership.NewJob(b.h(), b.job().Server, infrav1.CleaningOSDisk, "")
		job.AfterMaintenance = true
		b.powerOffJob()
		b.change(func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = true; ownership.StoreJob(h, job) })
		assert.Empty(t, b.pool.commands)
		assert.Contains(t, b.cleaned().Message, "spec.maintenance")

		b.change(func(h *infrav1.PhysicalHost) { h.Spec.Maintenance = false })
		b.bootJob()
	})
}
