package deploy

import (
	"context"
	"fmt"
	"net/netip"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/process"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// SimLabel is "true" on a simulated host, and absent from a VM.
const SimLabel = "b7lab/simulated"

// ContainerLabel is "true" on a simulated host that can run the kubeadm OS, as a container.
const ContainerLabel = "b7lab/container"

// caSecret holds the CA of every BMC's certificate.
const caSecret = "bmc-ca"

// credentialsSuffix is appended to a host's name to name its Secret.
const credentialsSuffix = "-bmc"

// Host is a server, as an operator would register it.
type Host struct {
	Name, Zone         string
	Labels             map[string]string
	BMC                netip.Addr
	URL                string
	Username, Password string
	// BootMAC is set if the BMC does not list it.
	BootMAC      string
	VirtualMedia bool
	// NetworkData is a network-config, or empty.
	NetworkData []byte
}

// RegisterHosts creates the hosts and Secrets that are missing, and waits until
// each new host is ready. It changes nothing that exists.
func (t Target) RegisterHosts(ctx context.Context, hosts []Host, bmcCA []byte) error {
	if len(hosts) == 0 {
		return nil
	}
	ca := &corev1.Secret{ObjectMeta: movable(caSecret), Data: map[string][]byte{"ca.crt": bmcCA}}
	if _, err := t.create(ctx, ca); err != nil {
		return err
	}
	added := make([]bool, len(hosts))
	creating, groupCtx := errgroup.WithContext(ctx)
	creating.SetLimit(registerConcurrency)
	for i, host := range hosts {
		creating.Go(func() error {
			_, err := t.create(groupCtx, host.Credentials())
			if err == nil && len(host.NetworkData) > 0 {
				_, err = t.create(groupCtx, host.networkDataSecret())
			}
			if err == nil {
				added[i], err = t.create(groupCtx, host.object(host.Name))
			}
			return err
		})
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	for i, host := range hosts {
		if !added[i] {
			continue
		}
		if err := await(ctx, func(ctx context.Context) error { return t.hostReady(ctx, host.object(host.Name)) }); err != nil {
			return &process.Error{Part: host.Name, Log: t.Log("bmc-" + host.Name), Err: err}
		}
	}
	return nil
}

// registerConcurrency is how many hosts are created at a time.
const registerConcurrency = 16

// create does nothing if the object exists.
func (t Target) create(ctx context.Context, object client.Object) (created bool, err error) {
	if err = t.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
		return false, fmt.Errorf("registering %s: %w", object.GetName(), err)
	}
	return err == nil, nil
}

// Hosts returns the PhysicalHosts of the lab's namespace, by name.
func (t Target) Hosts(ctx context.Context) (map[string]infrav1.PhysicalHost, error) {
	var list infrav1.PhysicalHostList
	err := t.Client.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault))
	hosts := map[string]infrav1.PhysicalHost{}
	for _, host := range list.Items {
		hosts[host.Name] = host
	}
	return hosts, err
}

// Machines returns the cluster's Beskar7Machines, by name.
func (t Target) Machines(ctx context.Context) (map[string]*infrav1.Beskar7Machine, error) {
	var list infrav1.Beskar7MachineList
	err := t.Client.List(ctx, &list, client.InNamespace(metav1.NamespaceDefault))
	machines := map[string]*infrav1.Beskar7Machine{}
	for i, machine := range list.Items {
		machines[machine.Name] = &list.Items[i]
	}
	return machines, err
}

func (t Target) hostReady(ctx context.Context, host *infrav1.PhysicalHost) error {
	// Ready, not the state, because a machine may claim a host as soon as it is Available.
	if err := t.Client.Get(ctx, client.ObjectKeyFromObject(host), host); err != nil || host.Status.Ready {
		return err
	}
	if connection := meta.FindStatusCondition(host.Status.Conditions, infrav1.RedfishConnectionReadyCondition); connection != nil {
		if connection.Reason == infrav1.SecureBootNeedsVirtualMediaReason {
			return nil // The lab file has asked for such a host.
		}
		return fmt.Errorf("%s: %s", connection.Reason, connection.Message)
	}
	return fmt.Errorf("the provider has not looked at %s", host.Name)
}

// Credentials returns the host's Secret.
func (h Host) Credentials() *corev1.Secret {
	credentials := &corev1.Secret{
		ObjectMeta: movable(h.Name + credentialsSuffix),
		Data:       map[string][]byte{"username": []byte(h.Username), "password": []byte(h.Password)},
	}
	credentials.Annotations = map[string]string{
		infrav1.BMCAddressesAnnotation: h.BMC.String(),
		infrav1.BMCCASecretAnnotation:  caSecret,
	}
	return credentials
}

// object returns a PhysicalHost for the server.
func (h Host) object(name string) *infrav1.PhysicalHost {
	host := &infrav1.PhysicalHost{ObjectMeta: named(name)}
	host.Labels = labels.Merge(h.Labels, labels.Set{state.HostLabel: h.Name, infrav1.ZoneLabel: h.Zone})
	host.Spec.BootMACAddress = h.BootMAC
	host.Spec.RedfishConnection = infrav1.RedfishConnection{
		Address: h.URL, CredentialsSecretRef: h.Name + credentialsSuffix, CABundleSecretRef: caSecret,
	}
	if h.VirtualMedia {
		host.Spec.BootMethod = infrav1.BootMethodVirtualMedia
	}
	// The data are for one host, and not for a duplicate of it.
	if len(h.NetworkData) > 0 && name == h.Name {
		host.Spec.NetworkDataSecretRef = h.Name + networkDataSuffix
	}
	return host
}

// movable labels a Secret for clusterctl move, since no host owns it.
func movable(name string) metav1.ObjectMeta {
	object := named(name)
	object.Labels = map[string]string{MoveLabel: ""}
	return object
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}
