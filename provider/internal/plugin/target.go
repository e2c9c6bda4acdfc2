package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/enroll"
	"github.com/beskar7-lab/beskar7/provider/internal/plugin/sheet"
)

// proxyVariable is for a proxy that needs a password.
const proxyVariable = "B7_BMC_PROXY"

// bmcFlags say how BMCs are reached.
type bmcFlags struct{ proxy string }

func (f *bmcFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.proxy, "bmc-proxy", "", "Reach BMCs through this HTTP proxy. Put one with a password in $"+proxyVariable)
}

func (f *bmcFlags) reader() (*redfish.Reader, error) {
	text := f.proxy
	if strings.Contains(text, "@") {
		return nil, errors.New("--bmc-proxy takes no login, since others can see a command line; put the URL in $" + proxyVariable)
	} else if text == "" {
		text = os.Getenv(proxyVariable)
	}
	proxy, err := redfish.ParseProxy(text)
	return redfish.NewReader(proxy), err
}

// targetFlags turn the arguments of check and record into BMCs.
type targetFlags struct {
	bmcFlags

	credentials, fingerprint string
}

func (f *targetFlags) addTo(cmd *cobra.Command) {
	f.bmcFlags.addTo(cmd)
	cmd.Flags().StringVar(&f.credentials, "credentials", "", "The name of the Secret to log in with. It makes the arguments addresses, which the Secret must allow")
	cmd.Flags().StringVar(&f.fingerprint, "fingerprint", "", "With an address, trust the certificate that has this SHA-256 fingerprint, this once")
}

// target is a BMC, and the Secrets that its connection names.
type target struct {
	*infrav1.PhysicalHost

	secrets client.Reader
}

func (t target) authorize(ctx context.Context) (*access.Grant, error) {
	return access.Authorize(ctx, t.secrets, t.Namespace, t.Spec.RedfishConnection)
}

// resolve takes names of hosts or, with --credentials, addresses.
func (f *targetFlags) resolve(ctx context.Context, c cluster, reader *redfish.Reader, args []string) (targets []target, err error) {
	if f.fingerprint != "" && (f.credentials == "" || len(args) != 1) {
		return nil, errors.New("--fingerprint goes with one address and --credentials")
	}
	if f.credentials != "" {
		return f.addresses(ctx, c, reader, args)
	}
	for _, name := range args {
		host, err := c.host(ctx, name)
		if host == nil || apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("%w; for a BMC's address, add --credentials SECRET", err)
		} else if err != nil {
			return nil, err
		}
		targets = append(targets, target{host, c})
	}
	return targets, nil
}

func (f *targetFlags) addresses(ctx context.Context, c cluster, reader *redfish.Reader, args []string) (targets []target, err error) {
	if !isName(f.credentials) {
		return nil, errCredentialsName
	}
	secrets, err := enroll.LoadSecrets(ctx, c, client.ObjectKey{Namespace: c.namespace, Name: f.credentials})
	if err != nil {
		return nil, err
	}
	for i, arg := range args {
		host := &infrav1.PhysicalHost{}
		connection := &host.Spec.RedfishConnection
		if connection.Address, err = sheet.Address(arg); err != nil {
			return nil, fmt.Errorf("argument %d %w", i+1, err)
		}
		if f.fingerprint != "" {
			if err := f.trustOnce(ctx, reader, host, secrets); err != nil {
				return nil, err
			}
		}
		host.Namespace, host.Name, connection.CredentialsSecretRef = c.namespace, connection.Address, f.credentials
		if addressOf(host).Scheme == "https" {
			connection.CABundleSecretRef = secrets.CAName()
		}
		targets = append(targets, target{host, secrets})
	}
	return targets, nil
}

func (f *targetFlags) trustOnce(ctx context.Context, reader *redfish.Reader, host *infrav1.PhysicalHost, secrets *enroll.Secrets) error {
	chain, err := reader.Certificates(ctx, addressOf(host))
	if err != nil {
		return err
	}
	digits := strings.NewReplacer(":", "", " ", "").Replace
	if shown := access.Fingerprint(chain[0]); !strings.EqualFold(digits(shown), digits(f.fingerprint)) {
		return fmt.Errorf("the BMC's certificate has another fingerprint, %s; check the address, and the fingerprint on the BMC itself", shown)
	}
	return secrets.TrustOnly(chain[0])
}
