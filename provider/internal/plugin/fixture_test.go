package plugin

import (
	"crypto/tls"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/ca"
	"github.com/beskar7-lab/beskar7/internal/fakebmc"
	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

const password = "correct-horse"

var env *testenv.Env

func TestMain(m *testing.M) { os.Exit(testenv.Main(m, &env)) }

// site is a namespace with the login rack, and no manager.
type site struct {
	*testing.T

	namespace, kubeconfig string
	// input is what the operator types.
	input string
}

func newSite(t *testing.T, allowed string) *site {
	t.Parallel()
	return newSerialSite(t, allowed)
}

// newSerialSite is for a test that affects the whole process.
func newSerialSite(t *testing.T, allowed string) *site {
	s := &site{T: t, namespace: env.Namespace(t), kubeconfig: env.Kubeconfig(t)}
	require.NoError(t, env.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "rack", Annotations: map[string]string{infrav1.BMCAddressesAnnotation: allowed}},
		StringData: map[string]string{"username": "admin", "password": password},
	}))
	return s
}

// run returns all that a command prints, which must never be a password or a control character.
func (s *site) run(status int, args ...string) string {
	s.Helper()
	var out strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(s.input), Out: &out, ErrOut: &out}
	require.Equal(s, status, Main(s.Context(), "test", append([]string{"--kubeconfig", s.kubeconfig, "-n", s.namespace}, args...), streams), &out)
	assert.NotContains(s, out.String(), password)
	assert.NotRegexp(s, `[\x00-\x09\x0b-\x1f\x7f-\x9f\x{202e}]`, out.String())
	return out.String()
}

func (s *site) enroll(status int, sheet string, flags ...string) string {
	s.Helper()
	file := filetest.Write(s, filepath.Join(s.TempDir(), "rack.csv"), sheet)
	return s.run(status, append([]string{"enroll", "-f", file, "--credentials", "rack"}, flags...)...)
}

func get[T client.Object](s *site, name string, into T) T {
	s.Helper()
	require.NoError(s, env.Client.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, into))
	return into
}

func (s *site) host(name string) *infrav1.PhysicalHost { return get(s, name, &infrav1.PhysicalHost{}) }

func (s *site) edit(name string, change func(*infrav1.PhysicalHost)) {
	s.Helper()
	host := s.host(name)
	change(host)
	status := host.Status
	require.NoError(s, env.Client.Update(s.Context(), host))
	host.Status = status
	require.NoError(s, env.Client.Status().Update(s.Context(), host))
}

// versions changes with any write to a host or a Secret.
func (s *site) versions() map[string]string {
	var (
		hosts   infrav1.PhysicalHostList
		secrets corev1.SecretList
	)
	require.NoError(s, env.Client.List(s.Context(), &hosts, client.InNamespace(s.namespace)))
	require.NoError(s, env.Client.List(s.Context(), &secrets, client.InNamespace(s.namespace)))
	all := map[string]string{}
	for _, host := range hosts.Items {
		all[host.Name] = host.ResourceVersion
	}
	for _, secret := range secrets.Items {
		all[secret.Name] = secret.ResourceVersion
	}
	return all
}

// bmc is a fake one on loopback, with a factory certificate.
type bmc struct {
	*fakebmc.BMC

	address     string
	certificate tls.Certificate
}

func (s *site) newBMC(config fakebmc.Config) bmc {
	factory, err := ca.NewFactory("factory")
	require.NoError(s, err)
	certificate, err := factory.Certificate("127.0.0.1")
	require.NoError(s, err)
	if config.Username = "admin"; config.Password == "" {
		config.Password = password
	}
	fake := fakebmc.New(config)
	server := httptest.NewUnstartedServer(fake)
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	s.Cleanup(server.Close)
	return bmc{fake, server.Listener.Addr().String(), certificate}
}
