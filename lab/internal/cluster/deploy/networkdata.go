package deploy

import (
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// networkDataSuffix is appended to a host's name to name the Secret with its network data.
const networkDataSuffix = "-network"

func (h Host) networkDataSecret() *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: movable(h.Name + networkDataSuffix), Data: map[string][]byte{infrav1.NetworkDataKey: h.NetworkData}}
	secret.Annotations = map[string]string{infrav1.NetworkDataHostAnnotation: h.Name}
	return secret
}
