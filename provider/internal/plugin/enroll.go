package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/enroll"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/sheet"
)

// The values of --dry-run.
const (
	dryRunNone   = "none"
	dryRunClient = "client"
	dryRunServer = "server"
)

var errCredentialsName = errors.New("--credentials takes the name of a Secret that has the keys username and password")

// enrollment is one run of the command enroll.
type enrollment struct {
	*app
	bmcFlags

	file, credentials, caSecret, dryRun string
	allow, pin, yes, overwrite          bool
	output                              *genericclioptions.PrintFlags
	printer                             printers.ResourcePrinter
}

func (a *app) enroll() *cobra.Command {
	e := &enrollment{app: a, output: genericclioptions.NewPrintFlags("")}
	cmd := &cobra.Command{
		Use:   "enroll -f FILE --credentials SECRET",
		Short: "Make a PhysicalHost for each row of a CSV file",
		Long: fmt.Sprintf(`Make a PhysicalHost for each row of a CSV file, of at most %d MiB and %d rows.

It needs the columns Name and BMC Address. It also reads Boot MAC, Zone, Labels, "Label KEY",
Boot Method, Boot Mode, Network Data Secret, and disk hints such as Disk Serial and Disk WWN.

Enrolling again applies only what has changed in the sheet, and keeps what was changed on a host.
A machine may claim an enrolled server that is off, and overwrite its disk.`, sheet.MaxSize>>20, sheet.MaxRows),
		Example: `  kubectl b7 enroll -f rack.csv --credentials rack-1 --allow-addresses --pin-certificates
  kubectl b7 enroll -f rack.csv --credentials rack-1 --dry-run=client -o yaml`,
		Args: takes(0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error { return e.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&e.file, "filename", "f", "", "The sheet, or - for standard input")
	flags.StringVar(&e.credentials, "credentials", "", "The name of the Secret with the BMCs' username and password")
	flags.StringVar(&e.caSecret, "ca-secret", "", "The name of the Secret with the CA bundle, if the credentials name none yet")
	flags.BoolVar(&e.allow, "allow-addresses", false, "Add the sheet's addresses to those that the credentials may be sent to")
	flags.BoolVar(&e.pin, "pin-certificates", false, "Fetch each BMC's certificate, show its fingerprint, and trust it once you confirm")
	flags.BoolVarP(&e.yes, "yes", "y", false, "Pin the certificates of new hosts without asking")
	flags.BoolVar(&e.overwrite, "overwrite", false, "Apply the sheet also to claimed hosts, and over changes that were made on a host")
	flags.StringVar(&e.dryRun, "dry-run", dryRunNone, `"client" only reads the sheet, and needs no cluster; "server" tries all, and stores nothing`)
	flags.Lookup("dry-run").NoOptDefVal = dryRunClient
	e.addTo(cmd)
	e.output.AddFlags(cmd)
	return cmd
}

func (e *enrollment) validate() (err error) {
	switch {
	case e.file == "":
		return errors.New("give the sheet with -f FILE")
	case !isName(e.credentials):
		return errCredentialsName
	case e.caSecret != "" && !isName(e.caSecret):
		return errors.New("--ca-secret takes the name of a Secret")
	case e.dryRun != dryRunNone && e.dryRun != dryRunClient && e.dryRun != dryRunServer:
		return errors.New("--dry-run must be none, client or server")
	case e.pin && e.dryRun == dryRunClient:
		return errors.New("--pin-certificates needs the cluster; to see the fingerprints and store nothing, use --dry-run=server")
	case e.pin && e.file == "-" && !e.yes && e.dryRun == dryRunNone:
		return errors.New("with the sheet on standard input, nobody can confirm the fingerprints; give a file")
	}
	e.printer, err = e.output.ToPrinter()
	return err
}

func (e *enrollment) run(ctx context.Context) error {
	if err := e.validate(); err != nil {
		return err
	}
	rows, err := e.readSheet(e.file)
	if err != nil {
		return err
	}
	if e.dryRun == dryRunClient {
		for _, row := range rows {
			e.complete(row.Host, *e.kubectl.Namespace, e.caSecret)
			if err := e.print(enroll.New(row.Host), enroll.Created); err != nil {
				return err
			}
		}
		return nil
	}

	c, err := e.connect()
	if err != nil {
		return err
	}
	if e.dryRun == dryRunServer {
		c.Client = client.NewDryRunClient(c.Client)
	}
	existing, err := c.hosts(ctx, "")
	if err != nil {
		return err
	}
	hosts := enroll.Hosts{Client: c, Existing: map[string]*infrav1.PhysicalHost{}, Overwrite: e.overwrite}
	for _, host := range existing {
		hosts.Existing[host.Name] = host
	}
	secrets, err := e.loadSecrets(ctx, c)
	if err != nil {
		return err
	}
	for _, row := range rows {
		bundle := e.caSecret
		// A host that does well without the login's bundle gets it only on request.
		if secrets != nil && (e.pin || hosts.Existing[row.Host.Name] == nil) {
			bundle = secrets.CAName()
		}
		e.complete(row.Host, c.namespace, bundle)
	}
	if problems := hosts.Check(rows); len(problems) > 0 {
		return sheet.Explain(e.file, problems)
	}
	all := len(rows)
	if secrets != nil {
		if rows, err = e.prepareSecrets(ctx, c, secrets, rows, hosts); err != nil {
			return err
		}
	}
	if failed := all - e.apply(ctx, hosts, rows); failed > 0 {
		return fmt.Errorf("%d of %s could not be enrolled; correct that, and run the command again", failed, count(all, "row"))
	}
	return nil
}

func (a *app) readSheet(name string) ([]sheet.Row, error) {
	in := a.In
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	read, err := sheet.Read(name, in)
	if err != nil {
		return nil, err
	}
	if len(read.Ignored) > 0 {
		a.warn("these columns are ignored: %.1000s", strings.Join(read.Ignored, ", "))
	}
	return read.Rows, nil
}

// complete adds what a sheet does not say.
func (e *enrollment) complete(host *infrav1.PhysicalHost, namespace, bundle string) {
	connection := &host.Spec.RedfishConnection
	host.Namespace, connection.CredentialsSecretRef = namespace, e.credentials
	if addressOf(host).Scheme == "https" {
		connection.CABundleSecretRef = bundle
	}
}

// addressOf is empty for an address that cannot be parsed, which the credential policy refuses.
func addressOf(host *infrav1.PhysicalHost) *url.URL {
	address, _ := url.Parse(host.Spec.RedfishConnection.Address)
	return cmp.Or(address, &url.URL{})
}

// loadSecrets returns nil for a user who may make hosts, and not read their passwords.
func (e *enrollment) loadSecrets(ctx context.Context, c cluster) (*enroll.Secrets, error) {
	secrets, err := enroll.LoadSecrets(ctx, c, client.ObjectKey{Namespace: c.namespace, Name: e.credentials})
	switch {
	case apierrors.IsForbidden(err) && !e.allow && !e.pin:
		e.warn("you may not read the Secret %s or its CA bundle, so it is not known whether they allow these BMCs", e.credentials)
		return nil, nil
	case err != nil:
		return nil, err
	case e.caSecret != "":
		err = secrets.UseCA(ctx, c, e.caSecret)
	case secrets.CA == nil && e.pin:
		// Whoever may create Secrets could have put a certificate there, which nobody would be shown.
		if err = secrets.UseCA(ctx, c, e.credentials+"-ca"); err == nil && secrets.CA.UID != "" {
			err = fmt.Errorf("the Secret %s exists, and %s does not name it; to trust all that is in it, add --ca-secret %[1]s, or else give another name", secrets.CAName(), e.credentials)
		}
	}
	return secrets, err
}

// prepareSecrets makes the changes that were asked for, if the hosts can then log in.
// It returns the rows whose certificates are not missing.
func (e *enrollment) prepareSecrets(ctx context.Context, c cluster, secrets *enroll.Secrets, rows []sheet.Row, hosts enroll.Hosts) ([]sheet.Row, error) {
	unlisted, err := access.Unlisted(secrets.Credentials, bmcNames(rows))
	if err != nil {
		return nil, err
	}
	if len(unlisted) > 0 && !e.allow {
		return nil, fmt.Errorf("the Secret %s may not be sent to %s; if these really are your BMCs, add --allow-addresses", e.credentials, some(unlisted))
	}
	if e.pin {
		if rows, err = e.pinCertificates(ctx, secrets, rows, hosts.Existing); err != nil || len(rows) == 0 {
			return nil, err
		}
		// An address at which no BMC answers may be a slip of the hand, and somebody else's.
		if unlisted, err = access.Unlisted(secrets.Credentials, bmcNames(rows)); err != nil {
			return nil, err
		}
	}
	secrets.Allow(unlisted)
	// But for the allow-list, the policy's answer depends only on the scheme of an address.
	judged := map[infrav1.RedfishConnection]bool{}
	for _, row := range rows {
		connection := hosts.Connection(row.Host)
		kind := connection
		if kind.Address = addressOf(row.Host).Scheme; !judged[kind] {
			judged[kind] = true
			if _, err := access.Authorize(ctx, secrets, c.namespace, connection); err != nil {
				return nil, fmt.Errorf("%s:%d: %s could not log in, so nothing was changed: %w", e.file, row.Line, row.Host.Name, err)
			}
		}
	}
	// Standard output has only hosts, so that no form of it can show a Secret.
	return rows, secrets.Save(ctx, c, func(name, operation string) { say(e.ErrOut, "secret/%s %s", name, e.describeOperation(operation)) })
}

func bmcNames(rows []sheet.Row) (names []string) {
	for _, row := range rows {
		names = append(names, addressOf(row.Host).Hostname())
	}
	return names
}

// apply returns how many rows are enrolled.
func (e *enrollment) apply(ctx context.Context, hosts enroll.Hosts, rows []sheet.Row) (enrolled int) {
	type outcome struct {
		enroll.Result
		err error
	}
	inOrder(e.app, "", len(rows), func(i int) (o outcome) {
		o.Result, o.err = hosts.Apply(ctx, rows[i].Host)
		return o
	}, func(i int, o outcome) {
		if o.err == nil {
			o.err = e.print(o.Host, o.Operation)
		}
		if o.err != nil {
			say(e.ErrOut, "%s:%d: %s: %v", e.file, rows[i].Line, rows[i].Host.Name, o.err)
			return
		}
		enrolled++
		for _, why := range o.Kept {
			e.warn("%s differs from line %d: %s. --overwrite applies the sheet", o.Host.Name, rows[i].Line, why)
		}
	})
	return enrolled
}

func (e *enrollment) describeOperation(operation string) string {
	return operation + map[string]string{dryRunClient: " (dry run)", dryRunServer: " (server dry run)"}[e.dryRun]
}

func (e *enrollment) print(host *infrav1.PhysicalHost, operation string) error {
	host.SetGroupVersionKind(infrav1.GroupVersion.WithKind(hostKind))
	if *e.output.OutputFormat == "" && *e.output.TemplatePrinterFlags.TemplateArgument == "" {
		return (&printers.NamePrinter{Operation: e.describeOperation(operation)}).PrintObj(host, e.Out)
	}
	return e.printer.PrintObj(host, e.Out)
}
