package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/provider/config"
)

// OS names one of a lab's OS images: one of these, or of the osImages of its file.
type OS string

// The images.
const (
	OSTiny    OS = control.TinyOS
	OSKubeadm OS = control.KubeadmOS
	// OSKubeadmPrevious has the minor version of Kubernetes before OSKubeadm's. It is built
	// when a manifest first names it, which needs root.
	OSKubeadmPrevious OS = control.PreviousOS
	// OSDebian is in a lab whose file has debianOS.
	OSDebian OS = control.DebianOS
	// OSOwn is the osImage of the lab's file.
	OSOwn OS = control.OwnOS
	// OSUnsigned is OSTiny with a loader that Secure Boot rejects. A lab has it if a host has Secure Boot.
	OSUnsigned OS = control.UnsignedOS
	// OSPreferred is OSOwn in a lab that has it, and else the same as no choice.
	OSPreferred OS = "preferred"
)

// isKubeadm reports whether it is one of the images that are built on demand.
func (os OS) isKubeadm() bool { return os == OSKubeadm || os == OSKubeadmPrevious }

func osImage(description control.Description, wanted, usual OS) (control.Image, error) {
	if wanted == OSPreferred {
		if image, has := description.Images[control.OwnOS]; has {
			return image, nil
		}
		wanted = usual
	}
	switch image, has := description.Images[string(cmp.Or(wanted, usual))]; {
	case has:
		return image, nil
	case wanted == OSDebian:
		return image, errors.New("the lab has no Debian image; start it with a lab file that has debianOS: true")
	case wanted == OSUnsigned:
		return image, errors.New("the lab has no unsigned image; start it with a lab file in which a host has secureBoot: true")
	case wanted == OSOwn:
		return image, errors.New("the lab has no OS image of your own; start it with a lab file that has osImage")
	}
	names := slices.AppendSeq([]string{control.KubeadmOS, control.PreviousOS}, maps.Keys(description.Images))
	return control.Image{}, fmt.Errorf("the lab has no OS %q; choose one of: %s", wanted, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
}

// Cluster describes a workload cluster.
type Cluster struct {
	Name string
	// ControlPlanes is an odd number. Zero means 1.
	ControlPlanes, Workers int
	// Simulated puts its nodes on simulated hosts, as containers, and not on VMs.
	Simulated bool
	// OS is that of its nodes. Empty means OSKubeadm.
	OS OS
}

// maxClusterName leaves room for what Cluster API adds to it in labels.
const maxClusterName = 40

// ClusterManifest returns the provider's cluster template, filled in for this lab.
// The cluster's API server gets an address that no other of the lab's clusters has.
func (l *Lab) ClusterManifest(ctx context.Context, cluster Cluster) ([]byte, error) {
	if len(validation.IsDNS1123Label(cluster.Name)) > 0 || len(cluster.Name) > maxClusterName {
		return nil, fmt.Errorf("%q cannot name a cluster: use at most %d lowercase letters, digits and inner hyphens", cluster.Name, maxClusterName)
	}
	description, err := l.describe(ctx)
	if err != nil {
		return nil, err
	}
	cluster.ControlPlanes = cmp.Or(cluster.ControlPlanes, 1)
	if err := cluster.checkRoom(description); err != nil {
		return nil, err
	}
	if cluster.Simulated && cluster.OS == OSPreferred {
		cluster.OS = OSKubeadm
	}
	// All that can be refused comes before a build, which takes minutes.
	if cluster.OS = cmp.Or(cluster.OS, OSKubeadm); !cluster.OS.isKubeadm() {
		if _, err := osImage(description, cluster.OS, OSTiny); err != nil {
			return nil, err
		}
		if cluster.Simulated {
			return nil, fmt.Errorf("a simulated host cannot run the OS %s; choose %s or %s, or use VMs", cluster.OS, OSKubeadm, OSKubeadmPrevious)
		}
	}
	clusters, err := l.clusters(ctx, description.Clusters)
	if err != nil {
		return nil, err
	}
	if err := checkNameIsFree(cluster.Name, true, clusters); err != nil {
		return nil, err
	}
	endpoints := map[string]string{}
	for _, other := range clusters {
		endpoints[other.Spec.ControlPlaneEndpoint.Host] = other.Name
	}
	endpoint, err := chooseEndpoint(cluster.Name, endpoints)
	if err != nil {
		return nil, err
	}
	// Whatever its OS, a cluster needs the kubeadm providers, which come with OSKubeadm.
	for _, needed := range []OS{cluster.OS, OSKubeadm} {
		if description, err = l.withOS(ctx, description, needed); err != nil {
			return nil, err
		}
	}
	image, err := osImage(description, cluster.OS, OSKubeadm)
	if err != nil {
		return nil, err
	}
	variables := templateVariables(description, image, endpoint)
	maps.Copy(variables, map[string]string{
		"CLUSTER_NAME": cluster.Name, "CONTROL_PLANE_MACHINE_COUNT": strconv.Itoa(cluster.ControlPlanes), "WORKER_MACHINE_COUNT": strconv.Itoa(cluster.Workers),
	})
	template, err := config.FS.ReadFile("templates/cluster-template.yaml")
	if err != nil {
		return nil, err
	}
	if cluster.Simulated {
		template = imageDigestLine.ReplaceAll(template, []byte("$0\n${1}"+onlyContainers))
	} else if description.Sim > 0 {
		template = imageDigestLine.ReplaceAll(template, []byte("$0\n${1}"+onlyVMs))
	}
	return objectyaml.Substitute(template, variables)
}

func (c Cluster) checkRoom(description control.Description) error {
	room, hosts := description.VMs(), hostCount(description.VMs())
	if c.Simulated {
		room = min(description.Sim, network.MaxSimNodes)
		hosts = fmt.Sprintf("%d simulated hosts that can be nodes", room)
	}
	switch {
	case c.ControlPlanes < 0 || c.ControlPlanes%2 == 0:
		return fmt.Errorf("a cluster cannot have %d control-plane nodes; etcd needs an odd number", c.ControlPlanes)
	case c.ControlPlanes > room:
		return fmt.Errorf("a lab of %s has no room for a control plane of %d; start one with more, as by: b7lab up --sim 6", hosts, c.ControlPlanes)
	case c.Workers < 0 || c.Workers > room-c.ControlPlanes:
		return fmt.Errorf("a lab of %s has no room for %d workers; choose from 0 to %d", hosts, c.Workers, room-c.ControlPlanes)
	}
	return nil
}

// These choose a kind of host. In a template, one follows each imageDigestLine.
const (
	onlyVMs        = "hostSelector: {matchExpressions: [{key: " + deploy.SimLabel + ", operator: DoesNotExist}]}"
	onlyContainers = "hostSelector: {matchExpressions: [{key: " + deploy.ContainerLabel + ", operator: Exists}]}"
)

var imageDigestLine = regexp.MustCompile(`(?m)^( +)targetImageDigest: .*$`)

func templateVariables(description control.Description, image control.Image, endpoint netip.Addr) map[string]string {
	return map[string]string{
		"KUBERNETES_VERSION":           cmp.Or(image.KubernetesVersion, description.Images[control.KubeadmOS].KubernetesVersion),
		"CONTROL_PLANE_ENDPOINT_HOST":  endpoint.String(),
		"BESKAR7_KEEPALIVED":           "true",
		"BESKAR7_INSPECTION_IMAGE_URL": description.InspectorURL,
		"BESKAR7_TARGET_IMAGE_URL":     image.URL,
		"BESKAR7_TARGET_IMAGE_DIGEST":  image.Digest,
		// With RSA, an emulated CPU falls behind the TLS handshakes of a starting control plane.
		"KEY_ALGORITHM": "ECDSA-P256",
	}
}

// clusters returns the Clusters that the lab's management clusters hold.
func (l *Lab) clusters(ctx context.Context, managers []string, only ...client.ListOption) (all []clusterv1.Cluster, err error) {
	for _, manager := range managers {
		c, err := l.client(manager)
		if err != nil {
			return all, err
		}
		var clusters clusterv1.ClusterList
		if err := c.List(ctx, &clusters, append(only, client.InNamespace(metav1.NamespaceDefault))...); err != nil {
			return all, fmt.Errorf("%s does not say which clusters it has: %w", manager, err)
		}
		all = append(all, clusters.Items...)
	}
	return all, nil
}

// checkNameIsFree keeps a single machine and a Kubernetes cluster from being merged
// into one Cluster, whose deletion would end both.
func checkNameIsFree(name string, forKubernetes bool, clusters []clusterv1.Cluster) error {
	for _, cluster := range clusters {
		isKubernetes := cluster.Spec.ControlPlaneRef.IsDefined() || cluster.Spec.Topology.IsDefined()
		if cluster.Name != name || isKubernetes == forKubernetes {
			continue
		}
		holder := "a single machine"
		if isKubernetes {
			holder = "a Kubernetes cluster"
		}
		return fmt.Errorf("%s is named %s; give another name, or first run: kubectl delete cluster %s", holder, name, name)
	}
	return nil
}

// endpointCount is how many addresses the provisioning network keeps for workload
// clusters. The first is the one that Env gives.
const endpointCount = 90

func endpointAddress(n int) netip.Addr {
	bytes := network.Gateway.As4()
	bytes[3] = byte(10 + n)
	return netip.AddrFrom4(bytes)
}

// chooseEndpoint starts from the name, so that manifests which are printed before
// either is applied seldom clash.
func chooseEndpoint(name string, taken map[string]string) (netip.Addr, error) {
	for host, owner := range taken {
		if address, err := netip.ParseAddr(host); err == nil && owner == name {
			return address, nil
		}
	}
	const choices = endpointCount - 1
	start := int(crc32.ChecksumIEEE([]byte(name)) % choices)
	for i := range choices {
		if address := endpointAddress(1 + (start+i)%choices); taken[address.String()] == "" {
			return address, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("all %d addresses for clusters are taken; delete a cluster", choices)
}

// Init installs Cluster API and the provider in a workload cluster, to which clusterctl can then
// move the lab's objects. Kubeconfig gets a context of that name, which works only under Exec. A
// lab has one such cluster at a time.
func (l *Lab) Init(ctx context.Context, cluster string) error {
	return l.ask(ctx, control.Request{Op: control.Init, Cluster: cluster}, nil)
}
