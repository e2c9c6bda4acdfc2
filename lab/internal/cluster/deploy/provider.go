package deploy

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/images"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/vms"
)

// Manager names the provider's Deployment and Service.
var Manager = client.ObjectKey{Namespace: "capb7-system", Name: "capb7-controller-manager"}

// overlay changes only what any operator would change in the shipped manifests:
// the image, and the flags that describe the network and the servers.
const overlay = `resources: [config/default]
images: [{name: beskar7-manager, newName: %s}]
patches:
- target: {kind: Deployment}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--bootstrap-url-base=https://%s"}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--netboot-bind-address=:%d"}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--netboot-allowed-cidrs=%s"}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--inspector-kernel-args=%s"}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--inspector-image-url=%s"}
`

var beskar7 = provider{"infrastructure-beskar7", "InfrastructureProvider", "beskar7"}

// Provider deploys the provider, and gives its Service the load-balancer address at
// which hosts reach it.
func (t Target) Provider(ctx context.Context, kubectl string, address netip.Addr, inspectorURL string) error {
	objects, err := renderProvider(ctx, kubectl, config.FS, address, inspectorURL, vms.Accelerator())
	if err != nil {
		return err
	}
	if err := t.install(ctx, beskar7.register(objects, config.DefaultVersion)); err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: Manager.Namespace, Name: Manager.Name}}
	assign := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, address)
	if err := t.Client.Status().Patch(ctx, service, client.RawPatch(types.MergePatchType, assign)); err != nil {
		return err
	}
	return t.awaitDeployment(ctx, "manager", Manager)
}

// UpdateProvider applies other manifests, such as a checkout's, over those of Provider.
// It leaves the Deployment as it is.
func (t Target) UpdateProvider(ctx context.Context, kubectl string, manifests fs.FS) error {
	// Only the Deployment depends on the addresses and the accelerator.
	objects, err := renderProvider(ctx, kubectl, manifests, network.LoadBalancerAddress(0), "", vms.KVM)
	if err != nil {
		return err
	}
	return Apply(ctx, t.Client, slices.DeleteFunc(beskar7.register(objects, config.DefaultVersion), ofKind("Deployment")))
}

// NetbootCA returns the PEM of the CA that iPXE must trust.
func (t Target) NetbootCA(ctx context.Context) ([]byte, error) {
	var certificates corev1.Secret
	err := t.Client.Get(ctx, client.ObjectKey{Namespace: Manager.Namespace, Name: "capb7-certificates"}, &certificates)
	return certificates.Data["ipxe-ca.crt"], err
}

func renderProvider(ctx context.Context, kubectl string, manifests fs.FS, address netip.Addr, inspectorURL string, accel vms.Accel) ([]*unstructured.Unstructured, error) {
	image, _, _ := strings.Cut(images.Manager, ":")
	kernelArgs := ""
	if accel == vms.TCG {
		kernelArgs = vms.SteadyKernelArgs
	}
	manifest, err := config.Render(ctx, kubectl, manifests, fmt.Sprintf(overlay, image,
		netip.AddrPortFrom(address, network.CallbackPort), network.NetbootPort, network.ProvisioningSubnet, kernelArgs, inspectorURL))
	if err != nil {
		return nil, err
	}
	return objectyaml.Decode(manifest)
}

// AwaitListener waits until a Service's address takes connections, which is a
// moment after its pod is ready.
func AwaitListener(ctx context.Context, address netip.AddrPort) error {
	return await(ctx, func(ctx context.Context) error {
		conn, err := (&net.Dialer{Timeout: 500 * time.Millisecond}).DialContext(ctx, "tcp", address.String())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
