package callback_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
)

func TestNothingIsServedOnceTheSpecContradictsTheScript(t *testing.T) {
	for field, edit := range map[string]func(*server){
		"inspectionImageURL":   func(s *server) { s.Machine.Spec.InspectionImageURL += "2" },
		"targetImageURL":       func(s *server) { s.Machine.Spec.TargetImageURL += "2" },
		"targetImageDigest":    func(s *server) { s.Machine.Spec.TargetImageDigest = "sha256:" + strings.Repeat("0", 64) },
		"targetDisk":           func(s *server) { s.Machine.Spec.TargetDisk = "sdb" },
		"staticIP":             func(s *server) { s.Machine.Spec.StaticIP = "127.0.0.5:::8" },
		"hardwareRequirements": func(s *server) { s.Machine.Spec.HardwareRequirements = &infrav1.HardwareRequirements{MinDiskGB: 1} },
		"rootDeviceHints": func(s *server) {
			s.Edit(s.Host, func() { s.Host.Spec.RootDeviceHints = &wire.DiskHints{WWN: "0x5"} })
		},
	} {
		s := newServer(t)
		require.Equal(t, http.StatusOK, s.boot(peer).Code)
		s.Edit(s.Machine, func() { edit(s) })
		assert.Equal(t, http.StatusNotFound, s.boot(peer).Code, "a second script after a change of %s", field)
		s.SetState(infrav1.StateDeploying)
		assert.Equal(t, http.StatusNotFound, s.call(wire.RouteBootstrap, "").Code, field)
		assert.Contains(t, s.log.String(), "since the boot script was served: "+field)
	}
}

func TestAnEditBeforeTheScriptIsFetchedTakesEffect(t *testing.T) {
	s := newServer(t)
	s.Edit(s.Machine, func() { s.Machine.Spec.TargetDisk = "sdb" })
	assert.Contains(t, s.boot(peer).Body.String(), "beskar7.disk=sdb")
	s.SetState(infrav1.StateDeploying)
	assert.Equal(t, http.StatusOK, s.call(wire.RouteBootstrap, "").Code)
}

func TestARunWhoseScriptIsNotOnRecordGetsItsData(t *testing.T) {
	s := newServer(t)
	s.boot(peer)
	s.editSecret(func(secret *corev1.Secret) {
		delete(secret.Data, "boot-script-settings")
		delete(secret.Data, "token-hash")
	})
	s.SetState(infrav1.StateDeploying)
	assert.True(t, s.Credentials().Intact())
	assert.Equal(t, http.StatusOK, s.call(wire.RouteBootstrap, "").Code)
}

func TestOnlyACallInPlaceOfAReportIsNoted(t *testing.T) {
	for route, want := range map[wire.Route]string{
		wire.RouteInspection: "not a JSON object", wire.RouteBootstrap: "bootstrap data",
		wire.RouteProvisioned: "done", wire.RouteProvisionFailed: "no details provided",
	} {
		for _, reported := range []bool{false, true} {
			s := newServer(t)
			s.SetState(infrav1.StateInspecting)
			if reported {
				s.call(wire.RouteInspection, "{}")
			}
			writes := 0
			s.beforeWrites(func(obj client.Object) error {
				if _, ok := obj.(*corev1.Secret); ok {
					writes++
				}
				return nil
			})
			s.call(route, "garbage")
			s.call(route, "garbage")
			if reported {
				assert.Zero(t, writes, route)
			} else {
				assert.Equal(t, 1, writes, route)
				assert.Contains(t, s.Credentials().EarlyCall(), want)
			}
		}
	}
}

func TestAFailureIsSignedWithItsCause(t *testing.T) {
	s := newServer(t)
	s.SetState(infrav1.StateDeploying)
	for cause, reasons := range map[infrav1.FailureCause][]string{
		infrav1.CauseImage: {
			"image digest mismatch", "failed to write image: digest mismatch", "image fetch failed", "COS_OEM partition not found",
			"image digest mismatch: the 9 bytes served have sha256:00; correct the image or targetImageDigest",
			"image fetch failed: bootstrap.example.com answered 404 Not Found; check targetImageURL",
			"the image is an ISO; use a raw or qcow2 image of a whole disk",
			"the image cannot boot: it has no boot code for a BIOS; use one that boots by BIOS, or boot the server by UEFI",
			"the image cannot be used: it has a cidata volume of its own, which would hide the bootstrap data; remove that volume",
			"the image cannot boot: the image has no EFI system partition; use one that boots by UEFI, or boot the server by BIOS",
			"the image does not suit sda (9.0 GB): its MBR is made for smaller sectors than the disk's 4096-byte ones; use another image or targetDisk",
			"the download has passed 9 MiB, which is more than the disk holds; use another image or targetDisk",
			"cannot write to COS_OEM: no space left on device; check that the image's file system is sound and has room",
		},
		infrav1.CauseBootstrapData: {
			"no bootstrap data: none came within 30m0s; see the conditions of this host's machine",
			"the bootstrap data are empty; check the Machine's bootstrap Secret",
			"the bootstrap data are for Ignition, which is not supported; use the format cloud-config",
			"9 bytes of user-data do not fit in the 2 MiB cidata partition",
		},
		infrav1.CauseConfiguration: {
			"target disk sdz not found; set targetDisk to a whole disk; found sda (9.0 GB)",
			"beskar7.disk-hints is malformed, or has a hint that this inspector does not know; use the inspector of the manager's release",
			"beskar7.timeout must be a whole number of seconds, with no unit",
		},
		infrav1.CauseHost: {
			"", "something that no inspector has said before", "no eligible disk for the image", "image write failed",
			"disk write failed: write /dev/sda: input/output error",
			"sda (9.0 GB) is no longer the disk that was inspected; check the server's disks and cabling, and replace the machine",
			"no disk matches the host's rootDeviceHints; correct them",
			"cannot probe the disks: no answer within 1m0s",
			`another disk collides: sdb has the label "root", as the image does; wipe or remove sdb`,
			"another disk collides: sdb has a cidata volume, from which the new OS could take its user-data; wipe or remove sdb",
			`no disk to write: the only one, sda, is shared storage (iSCSI); to write it all the same, name a disk; sda (9.0 GB): ext "image"`,
			"cannot disable the old OS on sda: it now holds unknown data; wipe or remove that disk",
			"cannot read the boot loader back from sda: EOF; check that disk",
			`the firmware took no boot entry, without which it will not find \EFI\image\grubx64.efi of sda: no such device`,
		},
	} {
		for _, reason := range reasons {
			body, err := json.Marshal(wire.Failure{Reason: reason})
			require.NoError(t, err)
			s.call(wire.RouteProvisionFailed, string(body))
			credentials := s.Credentials()
			assert.EqualValues(t, cause, s.Host.Annotations[infrav1.FailureCauseAnnotation], reason)
			assert.True(t, credentials.Verify(s.Host, infrav1.FailureCauseAnnotation, []byte(s.Host.Annotations[infrav1.ProvisionFailedRequestAnnotation])))
		}
	}
}

func TestAStatedCauseBeatsTheReasonUnlessItIsUnknown(t *testing.T) {
	s := newServer(t)
	for stated, want := range map[string]infrav1.FailureCause{"Configuration": infrav1.CauseConfiguration, "Weather": infrav1.CauseImage} {
		s.call(wire.RouteProvisionFailed, `{"reason": "image digest mismatch", "cause": "`+stated+`"}`)
		assert.EqualValues(t, want, s.Open().Host.Annotations[infrav1.FailureCauseAnnotation])
	}
}
