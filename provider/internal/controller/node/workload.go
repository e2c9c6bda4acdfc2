package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

const (
	callTimeout = 5 * time.Second
	// maxAnswerSize is above that of the largest object that etcd takes.
	maxAnswerSize = 4 << 20
)

// unreachable says why a workload cluster cannot be used. It quotes neither the
// kubeconfig nor an answer, since the kubeconfig may point at any server.
type unreachable struct {
	message string
	// answered means that the cluster has refused one request, and may take others.
	answered bool
}

func (e *unreachable) Error() string { return e.message }

// workload is a connection to the API server of a workload cluster.
type workload struct {
	secret    string
	nodes     corev1client.NodeInterface
	transport *http.Transport
}

// openWorkload reads the kubeconfig that Cluster API keeps for a Cluster, and sends nothing.
func openWorkload(ctx context.Context, secrets client.Reader, cluster client.ObjectKey) (*workload, error) {
	w, secret := &workload{secret: cluster.Name + "-kubeconfig"}, &corev1.Secret{}
	if err := secrets.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: w.secret}, secret); apierrors.IsNotFound(err) {
		return nil, &unreachable{message: fmt.Sprintf("Secret %s does not exist. The control plane provider makes it", w.secret)}
	} else if err != nil {
		return nil, err
	}
	config, err := parseKubeconfig(secret.Data["value"])
	if err == nil && w.connect(config) != nil {
		err = errors.New("its certificates or its key cannot be used")
	}
	if err != nil {
		return nil, &unreachable{message: fmt.Sprintf(
			"The key value of Secret %s is refused, because %v. Give it a kubeconfig with its CA and credentials inline", w.secret, err)}
	}
	return w, nil
}

// connect makes a transport of its own, because client-go shares those that it makes, and they cannot be closed.
func (w *workload) connect(config *rest.Config) error {
	config.QPS, config.WarningHandlerWithContext, config.UserAgent = -1, rest.NoWarnings{}, infrav1.OwnedByManager
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	w.transport = &http.Transport{TLSClientConfig: tlsConfig, Proxy: config.Proxy, TLSHandshakeTimeout: callTimeout, MaxResponseHeaderBytes: 64 << 10}
	if config.Proxy == nil {
		w.transport.Proxy = http.ProxyFromEnvironment
	}
	authorized, err := rest.HTTPWrappersForConfig(config, bounded{w.transport})
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(config, &http.Client{
		Transport: authorized,
		// The credentials would follow a redirect to any server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	if err == nil {
		w.nodes = core.Nodes()
	}
	return err
}

func (w *workload) close() {
	if w != nil {
		w.transport.CloseIdleConnections()
	}
}

// find returns the Nodes that have these names, in their order.
func (w *workload) find(ctx context.Context, names []string) (found []*corev1.Node, err error) {
	for _, name := range names {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		node, err := w.nodes.Get(ctx, name, metav1.GetOptions{})
		cancel()
		switch {
		case apierrors.IsNotFound(err):
		case err != nil || node.Name != name:
			return nil, w.explain("read Node "+name, err)
		default:
			found = append(found, node)
		}
	}
	return found, nil
}

// setProviderID writes only to the version of the Node that was read.
func (w *workload) setProviderID(ctx context.Context, node *corev1.Node, id string) error {
	changed := node.DeepCopy()
	changed.Spec.ProviderID = id
	patch, err := client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}).Data(changed)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err = w.nodes.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return errOvertaken
	}
	return w.explain("change Node "+node.Name, err)
}

func (w *workload) explain(request string, err error) error {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status().Code
		return &unreachable{answered: status < http.StatusInternalServerError && status != http.StatusTooManyRequests, message: fmt.Sprintf(
			"The workload cluster answered HTTP %d when asked to %s. Check its API server, and that the user in Secret %s may get and patch Nodes",
			status, request, w.secret)}
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return &unreachable{message: fmt.Sprintf("The workload cluster's certificate is not trusted. Check the server and the CA in Secret %s", w.secret)}
	}
	return &unreachable{message: fmt.Sprintf("The workload cluster gave no usable answer within %s. That is normal until its first "+
		"control-plane node is up; after that, check that the manager can reach the server in Secret %s", callTimeout, w.secret)}
}

// bounded fails the read of an answer that is too long.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerSize)
	}
	return response, err
}
