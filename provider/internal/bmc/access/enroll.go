package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// IsHost reports whether text is one IP address or DNS name, which an allow-list can hold.
func IsHost(text string) bool {
	var list allowList
	return list.add(text) == nil && list.allows(text)
}

// Unlisted returns the hosts that a Secret's allow-list does not cover, each once. It fails if the list is invalid.
func Unlisted(secret *corev1.Secret, hosts []string) (missing []string, err error) {
	var list allowList
	if text := secret.Annotations[infrav1.BMCAddressesAnnotation]; strings.TrimFunc(text, isBlank) != "" {
		if list, err = parseAllowList(text); err != nil {
			return nil, fmt.Errorf("annotation %s of Secret %s allows nothing, because %w", infrav1.BMCAddressesAnnotation, secret.Name, err)
		}
	}
	for _, host := range hosts {
		if !list.allows(host) && !slices.Contains(missing, host) {
			missing = append(missing, host)
		}
	}
	return missing, nil
}

// Trusts reports whether a bundle makes the chain that a server shows good for a host.
func Trusts(bundle [][]byte, host string, chain []*x509.Certificate) bool {
	var config tls.Config
	trustOnly(&config, bundle, host)
	return config.VerifyConnection(tls.ConnectionState{PeerCertificates: chain}) == nil
}
