package run

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/internal/staticip"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/installs"
	"github.com/beskar7-lab/beskar7/provider/internal/run/osdisk"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// Provision inspects a claimed host for its machine, and writes the OS.
var Provision = &Purpose{
	name: token.Provision,
	routes: map[wire.Route]rule{
		// After the report the disk may hold an OS, and a server that boots from the network must
		// be left to start it. A BMC may fail just after it has powered the server on.
		wire.RouteBoot: {open: Pending | Starting | Booting | Blocked, until: untilReport},
		// An inspector takes the data as permission to overwrite the disk.
		wire.RouteBootstrap:     {open: Writing, hold: Starting | Booting | Validating, until: untilOutcome},
		wire.RouteErase:         {open: Writing, until: untilOutcome},
		wire.RouteEraseProgress: {open: Writing, until: untilOutcome},
		// Its answer gives no permission, and must not depend on a BMC that fails just then.
		wire.RouteNetworkData: {open: anyPhase, until: untilOutcome},
		// These only leave a signal, which the lifecycle applies or drops.
		wire.RouteInspection:      {open: anyPhase},
		wire.RouteProvisioned:     {open: anyPhase},
		wire.RouteProvisionFailed: {open: anyPhase},
	},
	phase: provisionPhase,
	clock: func(r *Run, t Timeouts) (*metav1.Time, time.Duration) {
		if r.in(Writing) {
			return r.sinceProgress(r.Host.Status.DeployingTimestamp), t.Deployment
		}
		return r.Host.Status.InspectionTimestamp, t.Inspection
	},
	failure:       provisionFailure,
	failurePrefix: infrav1.DeployFailurePrefix,
	boot:          provisionBoot,
	settings:      provisionSettings,
}

func provisionPhase(host *infrav1.PhysicalHost) Phase {
	s := &host.Status
	if lifecycle.ShowsJob(s) {
		return Pending
	}
	switch s.State {
	case infrav1.StateNone, infrav1.StateAvailable:
		return Pending
	case infrav1.StateInUse:
		return Starting
	case infrav1.StateInspecting:
		switch {
		case s.InspectionPhase == infrav1.InspectionPhaseComplete && s.InspectionReport != nil:
			return Validating
		case s.InspectionPhase == infrav1.InspectionPhaseFailed:
			return Failed
		}
		return Booting
	case infrav1.StateDeploying:
		return Writing
	case infrav1.StateReady:
		return Succeeded
	case infrav1.StateError:
		switch {
		case !lifecycle.InBMCError(s):
			return Failed
		case s.InspectionTimestamp == nil && s.InspectionPhase == "":
			return Blocked
		}
		return Interrupted
	}
	return 0
}

func provisionFailure(r *Run, t Timeouts) Failure {
	host, status := r.Host.Name, r.Host.Status
	switch {
	case r.in(Writing) && r.Credentials.Progress() != nil && !r.Credentials.Progress().Finished:
		return failure(infrav1.CauseHost, infrav1.DeploymentTimedOutReason,
			"Host %s got no further in erasing %s for %s. Check that disk, or raise --deployment-timeout", host, r.Credentials.Progress().Disk, t.Deployment)
	case r.in(Writing):
		return failure(infrav1.CauseHost, infrav1.DeploymentTimedOutReason,
			"Host %s did not finish writing the image within %s. Check its console and the image server, or raise --deployment-timeout", host, t.Deployment)
	case r.in(Booting), status.InspectionPhase == infrav1.InspectionPhaseTimeout:
		return failure(infrav1.CauseHost, infrav1.InspectionTimedOutReason,
			"Host %s sent no inspection report within %s. %s", host, t.Inspection, bootProgress(r))
	case status.InspectionPhase == infrav1.InspectionPhaseFailed:
		return failure("", infrav1.InspectionFailedReason, "The inspection of host %s failed. Check its console", host)
	}
	return failure(status.FailureCause, infrav1.DeploymentFailedReason, "Host %s: %s. %s", host, status.ErrorMessage, remedy(status.FailureCause))
}

// bootProgress says how far a silent server got, from what the callback server has recorded.
func bootProgress(r *Run) string {
	credentials, setting := r.Credentials, "spec.inspectionImageURL"
	if credentials.IssuedTo(nil) {
		setting = "the inspector's URL"
	}
	switch {
	case !credentials.Current():
		return "Check its console"
	case credentials.EarlyCall() != "":
		return fmt.Sprintf("Its inspector called back, but %s. Check its console, and which inspector %s holds", credentials.EarlyCall(), setting)
	case credentials.Medium() != nil:
		return "Its BMC mounted the medium, and the inspector was not heard from. " +
			"Check its console, that it boots from its virtual CD, and that the inspector gets an address and can reach the manager"
	case credentials.Fetched():
		return "It fetched its boot script, and was not heard from again. " +
			"Check its console, " + setting + ", and that the inspector gets an address and can reach the manager"
	}
	return "It never asked for its boot script, unless the manager's log shows that it was refused. " +
		"Check its console, DHCP, its boot MAC, and that it can reach the manager. With Secure Boot on, it needs spec.bootMethod: VirtualMedia"
}

// The CRDs check the same. The values are checked again because an object may have
// been stored under another schema, and they end up in a script.
var (
	digestPattern     = regexp.MustCompile(`^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$`)
	dataSourcePattern = regexp.MustCompile(`^(NoCloud|ConfigDrive)?$`)
	diskPattern       = regexp.MustCompile(`^([A-Za-z0-9._:/+-]+)?$`)
	providerIDPattern = regexp.MustCompile(`^b7://[a-z0-9.-]+/[a-z0-9.-]+$`)
	staticIPPattern   = regexp.MustCompile(strings.ReplaceAll(
		`^(Q::(Q)?:(Q|[0-9]{1,2})(:Q)?)?$`, "Q", `([0-9]{1,3}\.){3}[0-9]{1,3}`))
)

func provisionBoot(r *Run) (string, wire.Params, error) {
	spec := r.Machine.Spec
	disk := osdisk.For(r.Host, spec.TargetDisk)
	params := wire.Params{
		Target:       spec.TargetImageURL,
		TargetDigest: cmp.Or(spec.TargetImageDigest, r.Machine.Status.TargetImageDigest),
		ProviderID:   wire.ProviderID(r.Host.Namespace, r.Host.Name),
		DataSource:   spec.DataSource,
		Disk:         disk.Name,
		DiskHints:    disk.Hints,
		StaticIP:     spec.StaticIP,
	}
	record := installs.Of(r.Host)
	params.EraseOwed = record.Debt(r.Host) != infrav1.CleaningDisabled
	// The last disk matters only where the inspector has to choose, and the kernel line is short of room.
	if disk.Last != nil && disk.Hints == nil && disk.Name == "" {
		params.LastDisk = cmp.Or(disk.Last.ID(), disk.Last.Name)
	}
	if err := cmp.Or(
		CheckInspectorURL("spec.inspectionImageURL", spec.InspectionImageURL),
		CheckURL("spec.targetImageURL", params.Target),
		checkPattern("spec.targetImageDigest", params.TargetDigest, digestPattern),
		checkPattern("spec.dataSource", string(params.DataSource), dataSourcePattern),
		checkPattern("spec.targetDisk", params.Disk, diskPattern),
		checkPattern("spec.staticIP", params.StaticIP, staticIPPattern),
		checkPattern("the provider ID", params.ProviderID, providerIDPattern),
	); err != nil {
		return "", params, err
	}
	if _, err := staticip.Parse(params.StaticIP); err != nil && params.StaticIP != "" {
		return "", params, fmt.Errorf("spec.staticIP: %w; set it to %s", err, staticip.Form)
	}
	return spec.InspectionImageURL, params, nil
}

func provisionSettings(r *Run) map[string]string {
	spec := r.Machine.Spec
	// They hold only strings, numbers and booleans, so they can be marshalled.
	hints, _ := json.Marshal(osdisk.For(r.Host, spec.TargetDisk).Hints)
	requirements, _ := json.Marshal(cmp.Or(spec.HardwareRequirements, &infrav1.HardwareRequirements{}))
	network, _ := json.Marshal(spec.Network)
	return map[string]string{
		"network":              fmt.Sprintf("%.16x", sha256.Sum256(network)),
		"inspectionImageURL":   spec.InspectionImageURL,
		"targetImageURL":       spec.TargetImageURL,
		"targetImageDigest":    cmp.Or(spec.TargetImageDigest, r.Machine.Status.TargetImageDigest),
		"dataSource":           string(spec.DataSource),
		"targetDisk":           spec.TargetDisk,
		"staticIP":             spec.StaticIP,
		"hardwareRequirements": string(requirements),
		"rootDeviceHints":      string(hints),
	}
}
