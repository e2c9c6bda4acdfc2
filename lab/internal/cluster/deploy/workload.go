package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WorkloadKubeconfig returns an administrator's access to a workload cluster, as a context of
// that name. Of Cluster API's Secret it takes only the address and the certificates, so it
// runs no program and reads no file.
func WorkloadKubeconfig(ctx context.Context, manager client.Reader, name string) (*clientcmdapi.Config, error) {
	var secret corev1.Secret
	if err := manager.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name + "-kubeconfig"}, &secret); err != nil {
		return nil, err
	}
	whole, err := clientcmd.Load(secret.Data["value"])
	if err != nil || clientcmdapi.MinifyConfig(whole) != nil || len(whole.Clusters)+len(whole.AuthInfos) != 2 {
		return nil, fmt.Errorf("the Secret %s holds no kubeconfig; delete it, and Cluster API makes another", secret.Name)
	}
	current := whole.Contexts[whole.CurrentContext]
	server, user := whole.Clusters[current.Cluster], whole.AuthInfos[current.AuthInfo]
	return &clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server.Server, CertificateAuthorityData: server.CertificateAuthorityData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: user.ClientCertificateData, ClientKeyData: user.ClientKeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, nil
}

// MayHold is false if a management cluster surely lacks the workload cluster of a name and a CA. The
// name alone may be that of a successor, and a move changes the UID.
func MayHold(ctx context.Context, manager client.Reader, name string, ca []byte) bool {
	if apierrors.IsNotFound(manager.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, &clusterv1.Cluster{})) {
		return false
	}
	kubeconfig, err := WorkloadKubeconfig(ctx, manager, name)
	return err != nil || bytes.Equal(kubeconfig.Clusters[name].CertificateAuthorityData, ca)
}

// CheckDNSIsReady shows that a workload cluster's Services work, since CoreDNS needs one of them.
func (t Target) CheckDNSIsReady(ctx context.Context) error {
	var dns appsv1.Deployment
	err := t.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "coredns"}, &dns)
	if err == nil && dns.Status.ReadyReplicas == 0 {
		return errors.New("CoreDNS is not ready")
	}
	return err
}

// ManagerNode returns the address of the node on which a manager is ready.
func (t Target) ManagerNode(ctx context.Context) (netip.Addr, error) {
	var pods corev1.PodList
	if err := t.Client.List(ctx, &pods, client.InNamespace(Manager.Namespace)); err != nil {
		return netip.Addr{}, err
	}
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
				return netip.ParseAddr(pod.Status.HostIP)
			}
		}
	}
	return netip.Addr{}, errors.New("no manager is ready")
}
