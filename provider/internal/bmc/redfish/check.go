package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. A BMC will work unless a check has Failed.
const (
	Passed Verdict = "ok"
	// Warning means that the BMC works, with a setting or without a feature.
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
	// Skipped means that an earlier check has failed.
	Skipped Verdict = "skipped"
)

// Finding is the result of one check. Its texts are printable, and have no credentials.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail,omitempty"`
	// Remedy is set for a warning and for a failure.
	Remedy string `json:"remedy,omitempty"`
}

// The checks that reading the system makes, in order.
const (
	checkReach  = "reach"
	checkTLS    = "TLS"
	checkLogin  = "login"
	checkSystem = "system"
)

// systemChecks are independent of each other.
var systemChecks = []struct {
	name string
	run  func(*Client, context.Context, *computerSystem) (Finding, error)
}{
	{"identity", (*Client).checkIdentity},
	{"power", (*Client).checkPower},
	{"boot targets", (*Client).checkBootTargets},
	{"virtual media", (*Client).checkVirtualMedia},
	{"Secure Boot", (*Client).checkSecureBoot},
}

// Check says whether the provider can use a BMC. It always returns the same checks in the
// same order: reach, TLS, login, system, identity, power, boot targets, virtual media and Secure Boot.
func (r *Reader) Check(ctx context.Context, grant *access.Grant) (findings []Finding) {
	err := r.read(ctx, grant, func(ctx context.Context, c *Client) error {
		system, err := c.system(ctx)
		if findings = c.checkConnection(system, err); err != nil {
			return nil
		}
		for _, check := range systemChecks {
			finding, err := check.run(c, ctx, system)
			if err != nil {
				finding = failedWith(err)
			}
			finding.Check = check.name
			if findings = append(findings, finding); hasStatus(err, http.StatusUnauthorized) {
				break
			}
		}
		return nil
	})
	if err != nil {
		findings = []Finding{failedWith(err)}
	}
	names := []string{checkReach, checkTLS, checkLogin, checkSystem}
	for _, check := range systemChecks {
		names = append(names, check.name)
	}
	for i, name := range names {
		if i == len(findings) {
			findings = append(findings, Finding{Verdict: Skipped})
		}
		findings[i].Check = name
	}
	return findings
}

func passed(format string, args ...any) Finding {
	return Finding{Verdict: Passed, Detail: fmt.Sprintf(format, args...)}
}

// failedWith relies on the form of an Error's message: the cause in one sentence, and then the remedy.
func failedWith(err error) Finding {
	failure, ok := errors.AsType[*Error](forTool(err))
	if !ok {
		return Finding{Verdict: Failed, Detail: "The check was cut short: " + err.Error(), Remedy: "Run it again"}
	}
	detail, remedy, _ := strings.Cut(failure.Fault(), ". ")
	if failure.bmcText != "" {
		detail += `. It said: "` + failure.bmcText + `"`
	}
	return Finding{Verdict: Failed, Detail: detail, Remedy: cmp.Or(remedy, "Check the BMC's log")}
}

// checkConnection says how far the reading of the system got, which ended with err.
func (c *Client) checkConnection(system *computerSystem, err error) []Finding {
	reach, secure, login := passed("%s answers", c.transport.origin), passed("The certificate is trusted"), passed("By Basic authentication")
	if config := c.transport.grant.TLSConfig(); c.transport.grant.Address().Scheme == "http" || config.InsecureSkipVerify && config.VerifyConnection == nil {
		secure = Finding{
			Verdict: Warning, Detail: "The BMC is not verified, so anyone on the path can read its password",
			Remedy: "Use https, and pin its certificate in caBundleSecretRef",
		}
	}
	if c.session.joined != nil {
		login = passed("By session, since the BMC refuses Basic authentication")
	}
	failure, _ := errors.AsType[*Error](err)
	switch {
	case err == nil:
		details := c.describe(system).Details
		name := cmp.Or(strings.TrimSpace(details.Manufacturer+" "+details.Model), "A server")
		return []Finding{reach, secure, login, passed("%s, at %s", name, c.transport.sanitizePath(c.systemPath))}
	case failure != nil && failure.handshake:
		return []Finding{reach, failedWith(err)}
	case failure == nil, failure.Reason == infrav1.BMCUnreachableReason, !c.transport.answered && failure.status == 0:
		return []Finding{failedWith(err)}
	case hasStatus(err, http.StatusUnauthorized, http.StatusForbidden):
		return []Finding{reach, secure, failedWith(err)}
	case !c.transport.admitted && c.session.joined == nil:
		// The root needs no login, so its failure says nothing of one.
		login = Finding{Verdict: Skipped}
	}
	return []Finding{reach, secure, login, failedWith(err)}
}

func (c *Client) checkIdentity(ctx context.Context, system *computerSystem) (Finding, error) {
	found := c.describe(system)
	if err := c.addInterfaces(ctx, system.interfaces(), &found); err != nil {
		return Finding{}, err
	}
	switch id := identity.FromBMC("", found.Details); {
	case len(id.Values()) == 0:
		return Finding{
			Verdict: Warning, Detail: "The BMC gives no UUID, serial number or MAC, so another server at this address would go unnoticed",
			Remedy: "Set spec.bootMACAddress, and give the account the right to read the server's inventory",
		}, nil
	case len(id.MACs) == 0:
		return Finding{
			Verdict: Warning, Detail: id.String() + ", but no MAC",
			Remedy: "Set spec.bootMACAddress, which is the column Boot MAC in a sheet",
		}, nil
	default:
		return passed("%s", id), nil
	}
}

func (c *Client) checkPower(ctx context.Context, system *computerSystem) (Finding, error) {
	missing, err := c.powerProblems(ctx, system)
	if err != nil || len(missing) == 0 {
		return passed("%s, and it can be switched on and off", system.PowerState), err
	}
	return Finding{
		Verdict: Failed, Detail: "The BMC shows " + strings.Join(missing, " and "),
		Remedy: "Check that the address picks the server and not one of its boards, and update the BMC's firmware",
	}, nil
}

func (c *Client) checkBootTargets(ctx context.Context, system *computerSystem) (Finding, error) {
	const remedy = "Check that the address picks the server and not one of its boards, and update the BMC's firmware"
	boot, err := c.allowedBoot(ctx, system, networkTargets)
	if err != nil {
		return Finding{}, err
	}
	var names []string
	for _, target := range boot.AllowedTargets[:min(len(boot.AllowedTargets), maxMembers)] {
		if name := c.transport.sanitize(string(target)); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	targets := shorten(strings.Join(names, ", "))
	switch {
	case !boot.hasOverride:
		return Finding{Verdict: Failed, Detail: "The system has no boot override, so it cannot be made to boot the inspector", Remedy: remedy}, nil
	case !allows(boot.AllowedEnabled, once) && !allows(boot.AllowedEnabled, continuous):
		return Finding{Verdict: Failed, Detail: "The boot override can be neither Once nor Continuous", Remedy: remedy}, nil
	case boot.allowsBootFrom(networkTargets):
		return passed("%s", cmp.Or(targets, "None are listed, so Pxe is assumed")), nil
	case boot.allowsBootFrom(mediaTargets):
		return Finding{
			Verdict: Warning, Detail: "There is no Pxe among " + targets,
			Remedy: "Enable network boot in the server's firmware, or boot the host from virtual media",
		}, nil
	}
	return Finding{Verdict: Failed, Detail: "There is neither Pxe nor Cd among " + targets, Remedy: "Enable network boot in the server's firmware"}, nil
}

func (c *Client) checkVirtualMedia(ctx context.Context, system *computerSystem) (Finding, error) {
	drives, problem, err := c.usableDrives(ctx, system)
	if isIgnorable(err) {
		problem, err = BootProblem{Message: "The drives cannot be read. Boot the host from the network, or check the BMC's log and the account's rights"}, nil
	}
	if err != nil {
		return Finding{}, err
	}
	if detail, remedy, _ := strings.Cut(problem.Message, ". "); detail != "" {
		return Finding{Verdict: Warning, Detail: detail, Remedy: remedy}, nil
	}
	return passed("%s takes a CD", c.transport.sanitizePath(usable(drives)[0].ref.uri)), nil
}

func (c *Client) checkSecureBoot(ctx context.Context, system *computerSystem) (Finding, error) {
	switch on, err := c.secureBoot(ctx, system); {
	case on == nil:
		return passed("The BMC does not show it"), err
	case *on:
		return Finding{
			Verdict: Warning, Detail: "On, so the firmware will not start iPXE",
			Remedy: "Boot the host from virtual media, or switch Secure Boot off",
		}, nil
	}
	return passed("Off"), nil
}
