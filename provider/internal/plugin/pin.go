package plugin

import (
	"bufio"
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
		certificate *x509.Certificate
		err         error
	}
	var (
		unknown []*x509.Certificate
		changed []string
	)
	bundle, owners, shown := access.Bundle(secrets.CA), map[string]*infrav1.PhysicalHost{}, newTable(e.ErrOut)
	inOrder(e.app, "Fetched", len(rows), func(i int) (f fetched) {
		if address := addressOf(rows[i].Host); address.Scheme == "https" {
			f.certificate, f.err = reader.Certificate(ctx, address)
		}
		return f
	}, func(i int, f fetched) {
		host, address := rows[i].Host, addressOf(rows[i].Host)
		if f.err != nil {
			say(e.ErrOut, "%s:%d: %s: %v", e.file, rows[i].Line, host.Name, f.err)
			return
		}
		if reached = append(reached, rows[i]); f.certificate == nil || access.Trusts(bundle, address.Hostname(), f.certificate) {
			return
		}
		var notes []string
		if old := existing[host.Name]; old != nil && old.Spec.RedfishConnection.CABundleSecretRef != "" {
			notes, changed = append(notes, "CHANGED"), append(changed, host.Name)
		}
		fingerprint := access.Fingerprint(f.certificate)
		if first := owners[fingerprint]; first == nil {
			owners[fingerprint] = host
		} else if addressOf(first).Host != address.Host {
			notes = append(notes, "same as "+first.Name)
		}
		if unknown = append(unknown, f.certificate); len(unknown) == 1 {
			shown.row("NAME", "BMC", "ISSUED TO", "SHA-256 FINGERPRINT", "NOTE")
		}
		shown.row(host.Name, address.Host, fmt.Sprintf("%.64s", f.certificate.Subject.CommonName), fingerprint, strings.Join(notes, ", "))
	})
	if err := errors.Join(shown.Flush(), secrets.Pin(unknown)); err != nil || len(unknown) == 0 || e.dryRun != dryRunNone {
		return reached, err
	}
	return reached, e.confirm(len(owners), changed)
}

// confirm does not take --yes for a host whose trusted certificate has been replaced, as an impostor's would be.
func (e *enrollment) confirm(certificates int, changed []string) error {
	if e.yes && len(changed) > 0 {
		return fmt.Errorf("the certificate of %s is not one that it trusted, so nothing was changed; find out why, and confirm it without --yes", some(changed))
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
