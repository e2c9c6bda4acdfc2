package step

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/workload"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

const itsAPI, itsWriter = "Its API", "The scenario's writes"

// clusterFacts are the part of Facts that is about workload clusters.
var clusterFacts = []Fact{
	{
		Name: "node", Of: OfHost, Source: "The clusters' APIs", Doc: "`Ready` or `NotReady` for its Node in one of the scenario's clusters, or else `None`",
		parse: oneOf("Ready", "NotReady", "None"), read: readNode,
	},
	{
		Name: "apiAnswers", Of: OfCluster, Source: itsAPI, Doc: "Whether a request to its address is answered within 3 s",
		parse: parseBool, read: func(o *observation) (string, error) {
			_, err := o.nodes()
			return strconv.FormatBool(err == nil), nil
		},
	},
	{
		Name: "nodes", Of: OfCluster, Source: itsAPI, Doc: "Its Nodes",
		parse: parseCount, read: countNodes(func(corev1.Node) bool { return true }),
	},
	{
		Name: "nodesReady", Of: OfCluster, Source: itsAPI, Doc: "Those that are Ready",
		parse: parseCount, read: countNodes(workload.IsReady),
	},
	{
		Name: "nodesRebooted", Of: OfCluster, Source: itsAPI, Doc: "Nodes whose boot ID has changed since a step first saw them",
		parse: parseCount, read: func(o *observation) (string, error) {
			_, err := o.nodes()
			return strconv.Itoa(len(mapOf[clusters](&o.env.state)[o.check.Cluster].rebooted)), err
		},
	},
	{
		Name: "version", Of: OfCluster, Source: itsAPI, Doc: "`current` if every kubelet has the version of the OS `kubeadm`, `previous` if none has, or else `mixed`",
		parse: oneOf("current", "previous", "mixed"), read: readVersion,
	},
	{
		Name: "settled", Of: OfCluster, Source: "Its machines' owners", Doc: "Whether it has as many Machines as it should, all up to date and ready",
		parse: parseBool, read: readSettled,
	},
	{
		Name: "managedBy", Of: OfCluster, Source: "The lab", Doc: "The management cluster that holds every host, and to which DHCP sends them: `mgmt`, or its own name",
		parse: func(n factNode) string { return n.OneOf("cluster", []string{"mgmt", n.cluster}) }, read: readManagedBy,
	},
	{
		Name: "data", Of: OfCluster, Source: "The database", Doc: "`kept` if the database of `workload` has its record, `lost` if it answers without",
		parse: needsWorkload(oneOf("kept", "lost")), read: readData,
	},
	{
		Name: "lostWrites", Of: OfCluster, Source: itsWriter, Doc: "Writes that its API has acknowledged since `workload`, and then not had",
		parse: needsWorkload(parseCount), read: fromTally(func(t workload.Tally) string { return strconv.Itoa(t.Lost) }),
	},
	{
		Name: "maxOutage", Of: OfCluster, Source: itsWriter, Doc: "A duration that no time between two acknowledged writes has exceeded",
		parse: needsWorkload(func(n factNode) string { return n.Duration().String() }), holds: isAtMost,
		read: fromTally(func(t workload.Tally) string { return t.LongestOutage.Round(100 * time.Millisecond).String() }),
	},
}

func needsWorkload(parse func(factNode) string) func(factNode) string {
	return func(n factNode) string {
		if lacksHost(mapOf[loadedClusters](&n.parser.state), n.cluster) {
			n.Errorf("%s needs a workload; add an earlier step workload: {cluster: %s}", n.Name(), n.cluster)
		}
		return parse(n)
	}
}

func isAtMost(actual, limit string) bool {
	a, _ := time.ParseDuration(actual) // Both were printed from durations.
	l, _ := time.ParseDuration(limit)
	return a <= l
}

// readNodes also notes their boot IDs.
func (o *observation) readNodes(name string) ([]corev1.Node, error) {
	api, err := o.env.api(o.ctx, name)
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(o.ctx)
	c := mapOf[clusters](&o.env.state)[name]
	for _, node := range nodes {
		switch uid, id := string(node.UID), node.Status.NodeInfo.BootID; c.bootIDs[uid] {
		case "":
			c.bootIDs[uid] = id
		case id:
		default:
			c.rebooted[uid] = true
		}
	}
	return nodes, err
}

func countNodes(match func(corev1.Node) bool) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		nodes, err := o.nodes()
		return strconv.Itoa(len(slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return !match(node) }))), err
	}
}

func readNode(o *observation) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(mapOf[clusters](&o.env.state))) {
		nodes, err := o.readNodes(name)
		if err != nil {
			return "", err
		}
		for _, node := range nodes {
			if node.Spec.ProviderID == wire.ProviderID(metav1.NamespaceDefault, o.check.Host) {
				return map[bool]string{true: "Ready", false: "NotReady"}[workload.IsReady(node)], nil
			}
		}
	}
	return "None", nil
}

func readVersion(o *observation) (string, error) {
	image, err := o.env.image(o.ctx, control.KubeadmOS)
	if err != nil {
		return "", err
	}
	nodes, err := o.nodes()
	version := ""
	for _, node := range nodes {
		own := map[bool]string{true: "current", false: "previous"}[node.Status.NodeInfo.KubeletVersion == image.KubernetesVersion]
		if version != "" && version != own {
			return "mixed", nil
		}
		version = own
	}
	return version, err
}

// readSettled asks the machines' owners, since the Cluster's own status shows a change later.
func readSettled(o *observation) (string, error) {
	for _, object := range mapOf[clusters](&o.env.state)[o.check.Cluster].objects {
		if kind := object.GetKind(); kind != controlPlaneKind && kind != workersKind {
			continue
		}
		owner := identity(object)
		if err := o.env.Lab.Kube.Get(o.ctx, client.ObjectKeyFromObject(owner), owner); err != nil {
			return "", err
		}
		number := func(path ...string) int64 {
			value, _, _ := unstructured.NestedInt64(owner.Object, path...)
			return value
		}
		differs := func(count string) bool { return number("status", count) != number("spec", "replicas") }
		if number("status", "observedGeneration") != owner.GetGeneration() || slices.ContainsFunc([]string{"replicas", "upToDateReplicas", "readyReplicas"}, differs) {
			return "false", nil
		}
	}
	return "true", nil
}

func readManagedBy(o *observation) (holder string, _ error) {
	status, err := o.env.Lab.Status(o.ctx)
	for _, host := range status.Hosts {
		if holder != "" && host.Cluster != holder {
			return fmt.Sprintf("(%s and %s)", holder, host.Cluster), nil
		}
		holder = host.Cluster
	}
	return holder, err
}

func readData(o *observation) (string, error) {
	api, err := o.env.api(o.ctx, o.check.Cluster)
	if err != nil {
		return "", err
	}
	record, err := api.Load(o.ctx)
	if record == mapOf[workloads](&o.env.state)[o.check.Cluster].record {
		return "kept", err
	}
	return "lost", err
}

func fromTally(field func(workload.Tally) string) func(*observation) (string, error) {
	return func(o *observation) (string, error) {
		return field(mapOf[workloads](&o.env.state)[o.check.Cluster].writer.Tally()), nil
	}
}
