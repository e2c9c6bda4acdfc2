package plugin

import (
	"bufio"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/enroll"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/sheet"
)

// pinCertificates adds to the bundle, in memory, the certificates that it does not trust
// yet, once they are confirmed. It returns the rows whose BMCs have answered.
func (e *enrollment) pinCertificates(ctx context.Context, secrets *enroll.Secrets, rows []sheet.Row, existing map[string]*infrav1.PhysicalHost) (reached []sheet.Row, err error) {
	reader, err := e.reader()
	if err != nil {
		return nil, err
	}
	type fetched struct {
		chain []*x509.Certificate
		err   error
	}
	var (
		unknown []*x509.Certificate
		changed []string
	)
	bundle, owners, shown := access.Bundle(secrets.CA), map[string]*infrav1.PhysicalHost{}, newTable(e.ErrOut)
	inOrder(e.app, "Fetched", len(rows), func(i int) (f fetched) {
		if address := addressOf(rows[i].Host); address.Scheme == "https" {
			f.chain, f.err = reader.Certificates(ctx, address)
		}
		return f
	}, func(i int, f fetched) {
		host, address := rows[i].Host, addressOf(rows[i].Host)
		if f.err != nil {
			say(e.ErrOut, "%s:%d: %s: %v", e.file, rows[i].Line, host.Name, f.err)
			return
		}
		if reached = append(reached, rows[i]); f.chain == nil || access.Trusts(bundle, address.Hostname(), f.chain) {
			return
		}
		var notes []string
		if old := existing[host.Name]; old != nil && hadTrust(old) {
			notes, changed = append(notes, "CHANGED"), append(changed, host.Name)
		}
		fingerprint := access.Fingerprint(f.chain[0])
		if first := owners[fingerprint]; first == nil {
			owners[fingerprint] = host
		} else if addressOf(first).Host != address.Host {
			notes = append(notes, "same as "+first.Name)
		}
		if unknown = append(unknown, f.chain[0]); len(unknown) == 1 {
			shown.row("NAME", "BMC", "ISSUED TO", "SHA-256 FINGERPRINT", "NOTE")
		}
		shown.row(host.Name, address.Host, fmt.Sprintf("%.64s", f.chain[0].Subject.CommonName), fingerprint, cmp.Or(strings.Join(notes, ", "), "-"))
	})
	if err := errors.Join(shown.Flush(), secrets.Pin(unknown)); err != nil || len(unknown) == 0 || e.dryRun != dryRunNone {
		return reached, err
	}
	return reached, e.confirm(len(owners), changed)
}

// hadTrust reports whether a host has a bundle, or has verified its BMC by the manager's system roots.
func hadTrust(host *infrav1.PhysicalHost) bool {
	connection := host.Spec.RedfishConnection
	verifies := addressOf(host).Scheme == "https" && !connection.InsecureSkipVerify
	return connection.CABundleSecretRef != "" || verifies && host.Annotations[infrav1.PinnedIdentityAnnotation] != ""
}

// confirm does not take --yes for a host whose trusted certificate has been replaced, as an impostor's would be.
func (e *enrollment) confirm(certificates int, changed []string) error {
	if e.yes && len(changed) > 0 {
		return fmt.Errorf("the certificate of %s would replace what it has trusted, so nothing was changed; find out why, and confirm it without --yes", some(changed))
	}
	if e.yes {
		return nil
	}
	fmt.Fprintf(e.ErrOut, "\nCompare each fingerprint with the one on the BMC itself. Whoever has such a certificate's key gets the password.\nTrust %s? [y/N] ", count(certificates, "certificate"))
	answer := bufio.NewScanner(e.In)
	if answer.Scan(); !isTerminal(e.In) {
		fmt.Fprintln(e.ErrOut)
	}
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer.Text()))) {
		return errors.New("the certificates were not confirmed, so nothing was changed")
	}
	return nil
}
