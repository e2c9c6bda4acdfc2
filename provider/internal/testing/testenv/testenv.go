// Package testenv runs a real kube-apiserver and etcd for tests, on loopback,
// with the provider's CRDs and roles and Cluster API's Cluster, Machine and IPAM CRDs.
package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/provider/config"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

// ManagerNamespace is the namespace of the shipped manifests.
const ManagerNamespace = "capb7-system"

const (
	managerUser  = "system:serviceaccount:" + ManagerNamespace + ":capb7-controller-manager"
	startTimeout = 2 * time.Minute
	// gcPercent trades memory for time, in the tests and in the control plane.
	gcPercent = 400
)

// Env is a running control plane. Tests share one and keep apart by namespace.
type Env struct {
	// Config and Client are an administrator's. Client has no cache.
	Config *rest.Config
	Client client.WithWatch
	// ManagerConfig has only the rights that the shipped manifests grant.
	ManagerConfig *rest.Config
	// Tools is the directory of kube-apiserver, etcd and kubectl; Root is the checkout.
	Tools, Root string

	// stock leaves out the settings that make tests quicker.
	stock   bool
	server  *envtest.Environment
	scratch string
}

// Main is the body of a TestMain. It sets *env, runs the tests and returns the exit code.
func Main(m *testing.M, env **Env) int {
	log.SetLogger(logr.Discard())
	debug.SetGCPercent(gcPercent)
	*env = &Env{}
	code, err := 1, (*env).start()
	if err == nil {
		code = m.Run()
	}
	if err := errors.Join(err, (*env).stop()); err != nil {
		fmt.Fprintln(os.Stderr, "test control plane:", err)
		return 1
	}
	return code
}

// Start returns a control plane that lasts for one test. It runs as in a cluster:
// with fair queuing, Go's usual garbage collection, and etcd syncing its disk.
func Start(t testing.TB) *Env {
	t.Helper()
	log.SetLogger(logr.Discard())
	e := &Env{stock: true}
	t.Cleanup(func() { assert.NoError(t, e.stop()) })
	require.NoError(t, e.start())
	return e
}

func (e *Env) start() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/beskar7-lab/beskar7", "sigs.k8s.io/cluster-api").Output()
	if err != nil {
		return fmt.Errorf("locating the Go modules: %w", err)
	}
	root, capi, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	e.Root, e.Tools = root, cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(root, "bin", "tools"))
	if e.scratch, err = os.MkdirTemp("", "testenv-"); err != nil {
		return err
	}
	apiServerPath, apiServerErr := e.tool("kube-apiserver")
	etcdPath, etcdErr := e.tool("etcd")
	if err := cmp.Or(apiServerErr, etcdErr); err != nil {
		return err
	}

	apiServer := &envtest.APIServer{Path: apiServerPath}
	apiServer.Address = "127.0.0.1"
	// Left alone, it looks for a default route and advertises that interface.
	apiServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "127.0.1.0/24")
	etcd := &envtest.Etcd{Path: etcdPath}
	if e.stock {
		etcd.Configure().Set("unsafe-no-fsync", "false")
	} else {
		// Fair queuing costs time on each request, and there is only one tenant.
		apiServer.Configure().Set("enable-priority-and-fairness", "false").
			Set("max-requests-inflight", "0").Set("max-mutating-requests-inflight", "0")
	}
	// A token, as in a pod. A client certificate would be verified again on each request.
	token, tokens := uuid.NewString(), filepath.Join(e.scratch, "tokens.csv")
	if err := os.WriteFile(tokens, []byte(token+","+managerUser+",manager,system:serviceaccounts\n"), 0o600); err != nil {
		return err
	}
	apiServer.Configure().Set("token-auth-file", tokens)
	capiCRDs := filepath.Join(capi, "core", "config", "crd", "bases")
	e.server = &envtest.Environment{
		UseExistingCluster: new(false),
		ControlPlane:       envtest.ControlPlane{APIServer: apiServer, Etcd: etcd},
		CRDDirectoryPaths: []string{
			filepath.Join(root, "provider", "config", "crd", "bases"),
			filepath.Join(capiCRDs, "cluster.x-k8s.io_clusters.yaml"),
			filepath.Join(capiCRDs, "cluster.x-k8s.io_machines.yaml"),
			filepath.Join(capiCRDs, "ipam.cluster.x-k8s.io_ipaddressclaims.yaml"),
			filepath.Join(capiCRDs, "ipam.cluster.x-k8s.io_ipaddresses.yaml"),
		},
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: startTimeout},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  time.Minute,
	}
	if e.Config, err = e.server.Start(); err != nil {
		return err
	}
	if e.Client, err = client.NewWithWatch(e.Config, client.Options{Scheme: fixture.Scheme()}); err != nil {
		return err
	}
	e.ManagerConfig = rest.AnonymousClientConfig(e.Config)
	e.ManagerConfig.BearerToken = token
	return e.grantManagerRoles(ctx)
}

// tool returns a command that runs a binary and, where setpriv exists, ends it
// when the test process dies. A test that panics never reaches stop.
func (e *Env) tool(name string) (string, error) {
	path, err := exec.LookPath(filepath.Join(e.Tools, name))
	if err != nil {
		return "", fmt.Errorf("%w; run `make test`, which installs it", err)
	}
	if setpriv, _ := exec.LookPath("setpriv"); setpriv == "" {
		return path, nil
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	wrapper := filepath.Join(e.scratch, name)
	percent := gcPercent
	if e.stock {
		percent = 100
	}
	script := fmt.Sprintf("#!/bin/sh\nGOGC=%d exec setpriv --pdeathsig KILL \"$0.real\" \"$@\"\n", percent)
	return wrapper, errors.Join(os.Symlink(path, wrapper+".real"), os.WriteFile(wrapper, []byte(script), 0o700))
}

func (e *Env) stop() error {
	var err error
	if e.server != nil {
		err = e.server.Stop()
	}
	return errors.Join(err, os.RemoveAll(e.scratch))
}

func (e *Env) grantManagerRoles(ctx context.Context) error {
	for _, name := range []string{"manager/namespace.yaml", "rbac/role.yaml", "rbac/role_binding.yaml"} {
		manifest, err := config.FS.ReadFile(name)
		if err != nil {
			return err
		}
		objects, err := objectyaml.Decode(manifest)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, obj := range objects {
			if err := e.Client.Create(ctx, obj); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}

	// The authorizer learns of roles through a cache.
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		secrets, secretsErr := e.ManagerMay(ctx, authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets"})
		leases, leasesErr := e.ManagerMay(ctx, authorizationv1.ResourceAttributes{
			Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: ManagerNamespace,
		})
		return secrets && leases, errors.Join(secretsErr, leasesErr)
	})
}

// ManagerMay reports whether the shipped roles allow an action.
func (e *Env) ManagerMay(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: managerUser, ResourceAttributes: &action}}
	err := e.Client.Create(ctx, review)
	return review.Status.Allowed, err
}

// Namespace creates a namespace for one test. Nothing here deletes namespaces or
// collects garbage, so its objects stay until the control plane stops.
func (e *Env) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require.NoError(t, e.Client.Create(t.Context(), namespace))
	return namespace.Name
}

// Kubeconfig returns the path of an administrator's, for a command.
func (e *Env) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, e.server.KubeConfig, 0o600))
	return path
}

// FreeAddress returns a loopback host:port on which nothing listens. The host is
// random, so that no other test's connection takes the port in the meantime.
func FreeAddress(t testing.TB) string {
	t.Helper()
	host := fmt.Sprintf("127.%d.%d.%d:0", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host)
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// Call sends one request, with a bearer token unless that is empty. The client must have a timeout.
func Call(t require.TestingT, c *http.Client, method, url, bearer, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := c.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}
