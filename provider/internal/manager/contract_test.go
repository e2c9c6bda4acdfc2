package manager_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cluster-api/util/contract"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/config"
)

// shippedCRD reads a CRD as it is without kustomize, and checks that it has the
// name by which Cluster API looks it up.
func shippedCRD(t *testing.T, kind string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	group := infrav1.GroupVersion.Group
	manifest, err := config.FS.ReadFile("crd/bases/" + group + "_" + strings.ToLower(kind) + "s.yaml")
	require.NoError(t, err)
	objects, err := objectyaml.Decode(manifest)
	require.NoError(t, err)
	crd := &apiextensionsv1.CustomResourceDefinition{}
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, crd))
	require.Equal(t, contract.CalculateCRDName(group, kind), crd.Name)
	require.Len(t, crd.Spec.Versions, 1)
	return crd
}

func TestWhatKubectlAndClusterctlSeeOfEachKind(t *testing.T) {
	const contractLabel, moveLabel = "cluster.x-k8s.io/v1beta2", "clusterctl.cluster.x-k8s.io/move-hierarchy"
	for kind, want := range map[string]struct{ short, label, columns, wide string }{
		"PhysicalHost":           {"ph", moveLabel, "State Ready Age Maintenance", "Consumer Power BMC Cores Memory Disks"},
		"Beskar7Machine":         {"b7m", contractLabel, "Cluster Machine Phase Host Reason Age", "ProviderID"},
		"Beskar7Cluster":         {"", contractLabel, "Cluster Ready Endpoint Age", ""},
		"Beskar7MachineTemplate": {"b7mt", contractLabel, "", ""},
		"Beskar7ClusterTemplate": {"b7ct", contractLabel, "", ""},
	} {
		crd := shippedCRD(t, kind)
		version := crd.Spec.Versions[0]
		assert.Equal(t, map[string]string{
			"clusterctl.cluster.x-k8s.io": "",
			"cluster.x-k8s.io/provider":   "infrastructure-beskar7",
			want.label:                    map[string]string{contractLabel: "v1beta2"}[want.label],
		}, crd.Labels, kind)
		assert.Equal(t, "v1beta2", version.Name, kind)
		assert.Equal(t, apiextensionsv1.NamespaceScoped, crd.Spec.Scope, kind)
		assert.Equal(t, kind+"List", crd.Spec.Names.ListKind)
		assert.Equal(t, []string{"cluster-api"}, crd.Spec.Names.Categories, kind)
		assert.Equal(t, want.short, strings.Join(crd.Spec.Names.ShortNames, " "), kind)
		assert.Equal(t, !strings.HasSuffix(kind, "Template"), version.Subresources != nil && version.Subresources.Status != nil, kind)
		assert.Empty(t, version.Schema.OpenAPIV3Schema.Required, "%s needs no spec", kind)

		columns := map[int32][]string{}
		for _, column := range version.AdditionalPrinterColumns {
			columns[column.Priority] = append(columns[column.Priority], column.Name)
		}
		assert.Equal(t, want.columns, strings.Join(columns[0], " "), kind)
		assert.Equal(t, want.wide, strings.Join(columns[1], " "), kind)
	}
}

// These are the paths that Cluster API's v1beta2 contracts for InfraMachine and
// InfraCluster name, with their types. An empty type is a field that they drop.
func TestTheFieldsThatClusterAPIReads(t *testing.T) {
	object := map[string]string{
		"status.initialization.provisioned": "boolean",
		"status.conditions.type":            "string", "status.conditions.status": "string", "status.conditions.reason": "string",
		"status.conditions.severity": "", "status.failureReason": "", "status.failureMessage": "",
	}
	template := map[string]string{
		"spec.template.metadata.labels": "object", "spec.template.metadata.annotations": "object", "spec.template.spec": "object", "status": "",
	}
	for kind, groups := range map[string][]map[string]string{
		"Beskar7Machine": {object, {
			"spec.providerID": "string", "status.failureDomain": "string", "status.addresses.type": "string", "status.addresses.address": "string",
		}},
		"Beskar7Cluster": {object, {
			"spec.controlPlaneEndpoint.host": "string", "spec.controlPlaneEndpoint.port": "integer",
			"status.failureDomains": "array", "status.failureDomains.name": "string", "status.failureDomains.controlPlane": "boolean",
		}},
		"Beskar7MachineTemplate": {template},
		"Beskar7ClusterTemplate": {template},
	} {
		root := shippedCRD(t, kind).Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, fields := range groups {
			for path, want := range fields {
				schema := *root
				for name := range strings.SplitSeq(path, ".") {
					if schema.Items != nil {
						schema = *schema.Items.Schema
					}
					schema = schema.Properties[name]
				}
				assert.Equal(t, want, schema.Type, "%s %s", kind, path)
			}
		}
	}
}

func TestWhatEachColumnShows(t *testing.T) {
	const label = `.metadata.labels.cluster\.x-k8s\.io/`
	for kind, want := range map[string][]string{
		"PhysicalHost": {
			"State string .status.state", "Ready boolean .status.ready", "Consumer string .spec.consumerRef.name",
			"Power string .status.observedPowerState", `BMC string .status.conditions[?(@.type=="RedfishConnectionReady")].reason`,
		},
		"Beskar7Machine": {"Cluster string " + label + "cluster-name", "Machine string " + label + "machine-name", "Phase string .status.phase"},
		"Beskar7Cluster": {
			"Cluster string " + label + "cluster-name", "Ready string .status.ready", "Endpoint string .status.controlPlaneEndpoint.host",
		},
	} {
		version := shippedCRD(t, kind).Spec.Versions[0]
		var columns []string
		for _, column := range version.AdditionalPrinterColumns {
			columns = append(columns, column.Name+" "+column.Type+" "+column.JSONPath)
		}
		assert.Subset(t, columns, want, kind)

		conditions := version.Schema.OpenAPIV3Schema.Properties["status"].Properties["conditions"]
		assert.Equal(t, []string{"type"}, conditions.XListMapKeys, kind)
		assert.Equal(t, new(int64(32)), conditions.MaxItems, kind)
	}
}
