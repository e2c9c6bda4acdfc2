package release

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/beskar7-lab/beskar7/internal/filetest"
)

const timeout = 2 * time.Minute

// management is a real API server on loopback, and the real clusterctl set up for it.
type management struct {
	client.Client
	home, config string
}

// startManagement has the CRDs of Cluster API that the templates use, but runs no controller.
func startManagement(t *testing.T) management {
	t.Helper()
	log.SetLogger(logr.Discard())
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	require.NoError(t, err)
	capi := strings.TrimSpace(string(out))

	apiServer := &envtest.APIServer{Path: killedWithTest(t, "kube-apiserver")}
	apiServer.Address = "127.0.0.1"
	// Left alone, it looks for a default route and advertises that interface.
	apiServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "127.0.1.0/24")
	server := &envtest.Environment{
		UseExistingCluster: new(false),
		ControlPlane:       envtest.ControlPlane{APIServer: apiServer, Etcd: &envtest.Etcd{Path: killedWithTest(t, "etcd")}},
		// clusterctl installs no cert-manager where it can create these two kinds.
		CRDs: []*apiextensionsv1.CustomResourceDefinition{certManagerKind("Issuer"), certManagerKind("Certificate")},
		CRDDirectoryPaths: []string{
			capi + "/core/config/crd/bases/cluster.x-k8s.io_clusters.yaml",
			capi + "/core/config/crd/bases/cluster.x-k8s.io_clusterclasses.yaml",
			capi + "/core/config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml",
			capi + "/bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
			capi + "/controlplane/kubeadm/config/crd/bases",
		},
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: timeout},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: timeout,
		ControlPlaneStopTimeout:  timeout,
	}
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	rest, err := server.Start()
	require.NoError(t, err)

	m := management{home: filetest.Dir(t, map[string]string{
		"kubeconfig": string(server.KubeConfig),
		// A core provider is all that clusterctl demands beside ours.
		"cluster-api/v1.0.0/components.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: capi-system}}",
		"cluster-api/v1.0.0/metadata.yaml":   string(metadata(Name{major: 1})),
	})}
	m.Client, err = client.New(rest, client.Options{})
	require.NoError(t, err)
	m.config = filepath.Join(m.home, ConfigFile)
	return m
}

// configure gives clusterctl a release's configuration, with the additions of docs/operate/install.md.
func (m management) configure(t *testing.T, releaseConfig string) {
	t.Helper()
	// Whatever has no local address here, clusterctl would download.
	require.NoError(t, os.WriteFile(m.config, fmt.Appendf([]byte(releaseConfig),
		"  - {name: cluster-api, type: CoreProvider, url: %q}\ncert-manager: {url: %q}\n",
		m.home+"/cluster-api/v1.0.0/components.yaml", m.home+"/cert-manager/v1.0.0/absent.yaml"), 0o600))
}

// killedWithTest returns a command that runs a server and ends it when the test process dies.
func killedWithTest(t *testing.T, name string) string {
	t.Helper()
	wrapper := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.Symlink(tool(t, name), wrapper+".real"))
	require.NoError(t, os.WriteFile(wrapper, []byte("#!/bin/sh\nGOGC=400 exec setpriv --pdeathsig KILL \"$0.real\" \"$@\"\n"), 0o700))
	return wrapper
}

func certManagerKind(kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + ".cert-manager.io"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "cert-manager.io", Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}
}

// clusterctl runs it with the given variables and none of the user's, and returns its output.
func (m management) clusterctl(t *testing.T, variables []string, args string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool(t, "clusterctl"), append(strings.Fields(args), "--config", m.config)...)
	cmd.Env = append([]string{
		"CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off",
		"HOME=" + m.home, "XDG_CONFIG_HOME=" + m.home, "KUBECONFIG=" + filepath.Join(m.home, "kubeconfig"),
	}, variables...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "clusterctl %s: %s", args, &stderr)
	return output
}
