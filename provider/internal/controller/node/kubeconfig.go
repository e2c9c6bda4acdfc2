package node

import (
	"errors"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// parseKubeconfig takes only a kubeconfig that holds all that it needs. Whoever can write a
// Secret must not make the manager run a program, or send one of its files, such as its
// own token. No error quotes the kubeconfig, as client-go's may.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig")
	}
	for _, user := range file.AuthInfos {
		switch {
		case user.Exec != nil:
			return nil, errors.New("it names an exec plugin")
		case user.AuthProvider != nil:
			return nil, errors.New("it names an auth provider")
		case user.TokenFile != "", user.ClientCertificate != "", user.ClientKey != "":
			return nil, errors.New("it names a file in tokenFile, client-certificate or client-key")
		}
	}
	for _, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("it names a file in certificate-authority")
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, errors.New("its current context lacks a valid cluster or user")
	}
	if server, err := url.Parse(config.Host); err != nil || server.Scheme != "https" || server.User != nil {
		return nil, errors.New("its server is not an https URL without a user")
	}
	return config, nil
}
