package host_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

const twoDisks = `"disks":[{"name":"sda","serialNumber":"S1"},{"name":"sdb","serialNumber":"S2"}]`

// checkOutcome is the oracle's rule that no disk is named but the one that a run has
// written. In a walk, a report has one disk, whose name is the report's model.
func (w *world) checkOutcome(old, now *infrav1.PhysicalHost) {
	name := func(disk *wire.Disk) string { return cmp.Or(disk, &wire.Disk{}).Name }
	disk, last := name(now.Status.OSDisk), name(osdisk.Last(now))
	switch from, to := stageOf(old), stageOf(now); {
	case to != ready:
		w.must(disk == "", "a host in %s says that %q holds the OS", to, disk)
	case from == deploying:
		w.must(disk == modelOf(old), "the OS is said to be on %q, but went to %q", disk, modelOf(old))
	case from == ready:
		w.must(disk == name(old.Status.OSDisk), "the OS moved to %q", disk)
	}
	w.must(last == name(osdisk.Last(old)) || last == disk && stageOf(now) == ready, "%q is remembered, and was not written", last)
	w.must(now.Status.FailureCause == "" || stageOf(now) == runFailure, "a failure's cause outlasts it")
}

// deployWith takes a host that is Inspecting to Deploying.
func (b *oneHost) deployWith(report string) {
	b.call(wire.RouteInspection, report)
	b.request(infrav1.RequestInspectComplete)
	b.settle()
}

func TestOnlyADiskThatWasWrittenIsRemembered(t *testing.T) {
	second := &wire.Disk{Name: "sdb", SerialNumber: "S2"}
	for route, want := range map[wire.Route]*wire.Disk{wire.RouteProvisioned: second, wire.RouteProvisionFailed: nil} {
		withOneHost(t, string(route), inspecting, func(t *testing.T, b *oneHost) {
			b.deployWith(`{"targetDisk":"sdb",` + twoDisks + `}`)
			assert.Nil(t, b.h().Status.OSDisk)
			b.call(route, "")
			b.settle()
			assert.Equal(t, want, b.h().Status.OSDisk)

			b.call(wire.RouteInspection, `{"targetDisk":"sda",`+twoDisks+`}`)
			b.settle()
			assert.Equal(t, want, b.h().Status.OSDisk, "a late report changes nothing")
			b.release()
			b.settle()
			assert.Nil(t, b.h().Status.OSDisk)
			assert.Equal(t, want, osdisk.Last(b.h()))
		})
	}
}

func TestTheWrittenDiskIsTheOneThatTheScriptNamed(t *testing.T) {
	for served, want := range map[string]string{"sdb": "S2", "not on record": "S1"} {
		withOneHost(t, served, inspecting, func(t *testing.T, b *oneHost) {
			if served == "sdb" {
				require.NoError(t, b.tokens().Consume(b.ctx, b.credentials(), "server", map[string]string{"targetDisk": served}, time.Now()))
			}
			edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Spec.TargetDisk = "sda" })
			b.deployWith(`{` + twoDisks + `}`)
			b.call(wire.RouteProvisioned, "")
			b.settle()
			require.NotNil(t, b.h().Status.OSDisk)
			assert.Equal(t, want, b.h().Status.OSDisk.SerialNumber)
		})
	}
}

func TestARunOnAnUnknownDiskVoidsTheRecordOfTheLast(t *testing.T) {
	withOneHost(t, "", inspecting, func(t *testing.T, b *oneHost) {
		edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) {
			h.Annotations = map[string]string{infrav1.OSDiskAnnotation: `{"name":"sdb"}`}
		})
		b.deployWith(`{` + twoDisks + `}`)
		b.call(wire.RouteProvisioned, "")
		b.settle()
		assert.Nil(t, b.h().Status.OSDisk)
		assert.Nil(t, osdisk.Last(b.h()))
	})
}

func TestAFailuresCauseCountsOnlyWithItsBinding(t *testing.T) {
	for edited, want := range map[infrav1.FailureCause]infrav1.FailureCause{infrav1.CauseImage: infrav1.CauseImage, infrav1.CauseBootstrapData: infrav1.CauseHost} {
		withOneHost(t, string(edited), deploying, func(t *testing.T, b *oneHost) {
			b.call(wire.RouteProvisionFailed, `{"reason":"image digest mismatch"}`)
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { h.Annotations[infrav1.FailureCauseAnnotation] = string(edited) })
			b.settle()
			assert.Equal(t, infrav1.DeployFailurePrefix+"image digest mismatch", b.h().Status.ErrorMessage)
			assert.Equal(t, want, b.h().Status.FailureCause)
			assert.NotContains(t, b.h().Annotations, infrav1.FailureCauseAnnotation)
			assert.NotContains(t, b.h().Annotations, infrav1.FailureCauseAnnotation+infrav1.BindingSuffix)
			b.release()
			b.settle()
			assert.Empty(t, b.h().Status.FailureCause)
		})
	}
}

func TestAStoredTokenSecretIsExcludedFromBackupsOnceUnlessItIsForeign(t *testing.T) {
	for name, want := range map[string][]string{"own": {"update Secret"}, "foreign": nil} {
		withOneHost(t, name, ready, func(t *testing.T, b *oneHost) {
			secret := &corev1.Secret{}
			read := func() {
				require.NoError(t, b.tokens().Client.Get(b.ctx, client.ObjectKey{Namespace: b.h().Namespace, Name: "h" + token.SecretSuffix}, secret))
			}
			read()
			edit(b.testEnv, secret, func(s *corev1.Secret) {
				if delete(s.Labels, infrav1.ExcludeFromBackupLabel); name == "foreign" {
					s.OwnerReferences = nil
				}
			})
			b.settle()
			read()
			assert.Equal(t, want, b.writes)
			assert.Equal(t, name == "own", secret.Labels[infrav1.ExcludeFromBackupLabel] == "true")
		})
	}
}

func TestAnInstallWithNoRecordGetsOneWhereItsDiskIsCertain(t *testing.T) {
	disks := func(first, second int32, model string) []wire.Disk {
		return []wire.Disk{{Name: "sda", SerialNumber: "S1", SizeGB: first}, {Name: "sdb", SerialNumber: "S2", SizeGB: second, Model: model}}
	}
	for name, c := range map[string]struct {
		disks            []wire.Disk
		targetDisk, want string
	}{
		"the smallest":              {disks(900, 100, ""), "", "S2"},
		"the named one":             {disks(900, 100, ""), "/dev/sda", "S1"},
		"the only one":              {disks(1, 1, "")[:1], "", "S1"},
		"the first of one model":    {disks(100, 100, ""), "", "S1"},
		"two models of a like size": {disks(100, 100, "other"), "", ""},
		"perhaps too small":         {disks(16, 100, ""), "", ""},
	} {
		withOneHost(t, name, ready, func(t *testing.T, b *oneHost) {
			edit(b.testEnv, b.machine("m"), func(m *infrav1.Beskar7Machine) { m.Spec.TargetDisk = c.targetDisk })
			edit(b.testEnv, b.h(), func(h *infrav1.PhysicalHost) { delete(h.Annotations, infrav1.OSDiskAnnotation) })
			stored := b.h()
			stored.Status.OSDisk, stored.Status.InspectionReport = nil, &infrav1.InspectionReport{Report: wire.Report{Disks: c.disks}}
			require.NoError(t, b.tokens().Client.Status().Patch(b.ctx, stored, client.MergeFrom(b.h())))
			b.settle()
			b.release()
			b.settle()
			assert.Equal(t, c.want, cmp.Or(osdisk.Last(b.h()), &wire.Disk{}).SerialNumber)
		})
	}
}
