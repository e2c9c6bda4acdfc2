package manager

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/controller/host"
	"github.com/beskar7-lab/beskar7/provider/internal/kube/shard"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/server/httpserver"
)

// The values of --controllers.
const (
	ControllersAll  = "all"
	ControllersNone = "none"
)

// Options configure a manager. Start from DefaultOptions. The help text in
// bind describes the fields that have a flag.
type Options struct {
	BootstrapURLBase string
	Timeouts         run.Timeouts
	BMCPollInterval  time.Duration
	BMCProxy         redfish.Proxy

	InspectorKernelArgs bootscript.KernelArgs
	Inspectors          host.Inspectors
	Media               MediaOptions

	Controllers             string
	NodeProviderID          bool
	MaxConcurrentReconciles int
	WatchNamespaces         []string
	WatchFilter             shard.Filter

	// CallbackBindAddress is --inspection-port, as an address.
	CallbackBindAddress string
	CertDir             string
	TrustedProxies      httpserver.Networks
	NetbootBindAddress  string
	NetbootAllowedCIDRs httpserver.Networks

	MetricsBindAddress     string
	SecureMetrics          bool
	HealthProbeBindAddress string

	LeaderElect   bool
	LeaseDuration time.Duration
	RenewDeadline time.Duration
	RetryPeriod   time.Duration

	// Namespace holds the leader lease and the certificates.
	Namespace string
	// BootstrapHold is how long a request for bootstrap data may wait for its
	// host to start deploying.
	BootstrapHold time.Duration
	Log           logr.Logger
}

// DefaultOptions returns the options of a manager that is given no flags.
func DefaultOptions() Options {
	o := Options{CallbackBindAddress: ":8082", Namespace: ownNamespace(), BootstrapHold: 10 * time.Second}
	o.bind(new(flag.FlagSet))
	return o
}

// ownNamespace is that of the manager's pod. Outside one it is that of the manifests.
func ownNamespace() string {
	mounted, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return cmp.Or(os.Getenv("POD_NAMESPACE"), strings.TrimSpace(string(mounted)), "capb7-system")
}

// bind declares the flags, which also gives their fields the default values.
func (o *Options) bind(fs *flag.FlagSet) {
	fs.StringVar(&o.BootstrapURLBase, "bootstrap-url-base", "https://capb7-controller-manager.capb7-system.svc:8082",
		"The https `URL` at which servers reach the callback port. An IP address saves them a DNS lookup.")
	fs.DurationVar(&o.Timeouts.Inspection, "inspection-timeout", 10*time.Minute, "How long a server may take from power-on to its report.")
	fs.DurationVar(&o.Timeouts.Deployment, "deployment-timeout", 20*time.Minute, "How long a server may take to write its image.")
	fs.DurationVar(&o.Timeouts.Cleaning, "cleaning-timeout", 20*time.Minute, "How long the erase of a free host may get no further, its boot included.")
	fs.StringVar(&o.Inspectors.General, "inspector-image-url", "",
		"The `URL` of the directory with the inspector for requests, and for the cleaning modes Full and Metadata. OSDisk uses the released machine's.")
	fs.StringVar(&o.Inspectors.Cleaning, "cleaning-image-url", "",
		"The `URL` of the inspector for the cleaning mode Metadata, which may be the original Beskar7's. (default --inspector-image-url)")
	fs.DurationVar(&o.BMCPollInterval, "bmc-poll-interval", 5*time.Minute, "How often a healthy BMC is probed while its host is not being provisioned.")
	fs.Func("inspector-kernel-args", "Space-separated `words` to add to the kernel line of every inspector, such as pci=realloc.", func(value string) (err error) {
		o.InspectorKernelArgs, err = bootscript.ParseKernelArgs(value)
		return err
	})

	fs.StringVar(&o.Controllers, "controllers", ControllersAll, `"all", or "none" to serve only callbacks, the first boot stage and probes.`)
	fs.BoolVar(&o.NodeProviderID, "enable-node-provider-id", false,
		"Give Nodes their provider IDs, in the workload clusters whose Beskar7Cluster has spec.setNodeProviderID.")
	fs.IntVar(&o.MaxConcurrentReconciles, "max-concurrent-reconciles", 16, "The number of workers of each controller.")
	watchNamespaces := func(value string) error {
		o.WatchNamespaces = splitList(value)
		return nil
	}
	fs.Func("watch-namespaces", "A comma-separated `list` of the namespaces to serve. (default all)", watchNamespaces)
	fs.Func("namespace", "Cluster API's name for --watch-namespaces, with one `namespace`.", watchNamespaces)
	fs.StringVar((*string)(&o.WatchFilter), "watch-filter", "",
		"Serve only the hosts, machines and clusters whose label "+clusterv1.WatchLabel+" has this `value`. (default all)")

	fs.Func("inspection-port", "The `port` of the callback server. (default 8082)", func(value string) error {
		if port, err := strconv.ParseUint(value, 10, 16); err != nil || port == 0 {
			return errors.New("want a port from 1 to 65535")
		}
		o.CallbackBindAddress = ":" + value
		return nil
	})
	fs.StringVar(&o.CertDir, "inspection-cert-dir", "/tmp/k8s-webhook-server/serving-certs",
		"A `directory` with tls.crt, tls.key and ca.crt. Without them the manager keeps its own certificates in a Secret.")
	networksVar(fs, &o.TrustedProxies, "trusted-proxies", "whose X-Forwarded-For header is believed.")
	fs.StringVar(&o.NetbootBindAddress, "netboot-bind-address", "", "The `address` of the first boot stage, such as :8083. (default off)")
	networksVar(fs, &o.NetbootAllowedCIDRs, "netboot-allowed-cidrs", "that the first boot stage answers.")

	o.Media.bind(fs)

	fs.StringVar(&o.MetricsBindAddress, "metrics-bind-address", ":8443", "The `address` of the metrics endpoint, or 0 for none.")
	fs.BoolVar(&o.SecureMetrics, "secure-metrics", true, "Serve metrics over TLS, to clients that Kubernetes authorizes.")
	fs.StringVar(&o.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "The `address` of /healthz and /readyz, or 0 for none.")

	fs.BoolVar(&o.LeaderElect, "leader-elect", true, "Run the controllers only on the replica that holds the lease.")
	fs.DurationVar(&o.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long other replicas wait for a silent leader.")
	fs.DurationVar(&o.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it stops.")
	fs.DurationVar(&o.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "The time between attempts to take or renew the lease.")
}

func networksVar(fs *flag.FlagSet, networks *httpserver.Networks, name, usage string) {
	fs.Func(name, "A comma-separated `list` of CIDRs or IP addresses "+usage, func(value string) (err error) {
		*networks, err = httpserver.ParseNetworks(splitList(value))
		return err
	})
}

func splitList(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// validate reports every mistake at once, each by its flag.
func (o *Options) validate() error {
	var problems []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(o.callbackHost() != "",
		"--bootstrap-url-base must be an https URL with no user, query or fragment, such as https://192.0.2.10:8082")
	require(o.Timeouts.Inspection > 0, "--inspection-timeout must be positive")
	require(o.Timeouts.Deployment > 0, "--deployment-timeout must be positive")
	require(o.Timeouts.Cleaning > 0, "--cleaning-timeout must be positive")
	if o.Inspectors.General != "" {
		problems = append(problems, run.CheckInspectorURL("--inspector-image-url", o.Inspectors.General))
	}
	if o.Inspectors.Cleaning != "" {
		problems = append(problems, run.CheckInspectorURL("--cleaning-image-url", o.Inspectors.Cleaning))
	}
	require(o.BMCPollInterval > 0, "--bmc-poll-interval must be positive")
	require(o.MaxConcurrentReconciles > 0, "--max-concurrent-reconciles must be at least 1")
	require(o.Controllers == ControllersAll || o.Controllers == ControllersNone,
		"--controllers must be %q or %q, not %q", ControllersAll, ControllersNone, o.Controllers)
	require(o.Controllers != ControllersNone || !o.BMCProxy.IsSet(), "--controllers=none contacts no BMC; remove --bmc-proxy")
	for _, namespace := range o.WatchNamespaces {
		require(len(validation.IsDNS1123Label(namespace)) == 0, "--watch-namespaces: %q is not the name of a namespace", namespace)
	}
	require(len(validation.IsValidLabelValue(string(o.WatchFilter))) == 0,
		"--watch-filter takes only the value of the label %s, not %q", clusterv1.WatchLabel, o.WatchFilter)
	if o.NetbootBindAddress != "" {
		_, _, err := net.SplitHostPort(o.NetbootBindAddress)
		require(err == nil, "--netboot-bind-address must be [host]:port, such as :8083, not %q", o.NetbootBindAddress)
		require(len(o.NetbootAllowedCIDRs) > 0, "--netboot-bind-address needs --netboot-allowed-cidrs; list the provisioning network")
	}
	require(!o.LeaderElect || (o.LeaseDuration > o.RenewDeadline && o.RenewDeadline > o.RetryPeriod*6/5 && o.RetryPeriod > 0),
		"--leader-elect-lease-duration must exceed --leader-elect-renew-deadline, which must exceed 1.2 times --leader-elect-retry-period")
	return errors.Join(append(problems, o.Media.validate())...)
}

// callbackHost returns the host of BootstrapURLBase, or "" if that is not valid.
func (o *Options) callbackHost() string {
	base := o.BootstrapURLBase
	u, err := url.Parse(base)
	if err != nil || u.Scheme != "https" || u.User != nil || strings.ContainsAny(base, "?#") || !wire.IsScriptWord(base) {
		return ""
	}
	return u.Hostname()
}
