package enroll

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/access"
)

// moveLabel makes clusterctl move take along a Secret that no host owns.
const moveLabel = "clusterctl.cluster.x-k8s.io/move"

// Secrets are a login and its CA bundle. Changes are made in memory, where the credential
// policy can judge them, and reach the cluster only through Save.
type Secrets struct {
	Credentials *corev1.Secret
	// CA is nil if the login names no bundle.
	CA *corev1.Secret

	// stored has what the cluster holds, by name.
	stored map[string]*corev1.Secret
}

// LoadSecrets reads a login, and the bundle that it names if that exists.
func LoadSecrets(ctx context.Context, c client.Reader, key client.ObjectKey) (*Secrets, error) {
	s := &Secrets{Credentials: &corev1.Secret{}, stored: map[string]*corev1.Secret{}}
	if err := c.Get(ctx, key, s.Credentials); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no Secret %s in namespace %s; create it with the keys username and password", key.Name, key.Namespace)
	} else if err != nil {
		return nil, err
	}
	s.stored[key.Name] = s.Credentials.DeepCopy()
	if name := s.Credentials.Annotations[infrav1.BMCCASecretAnnotation]; name != "" {
		return s, s.UseCA(ctx, c, name)
	}
	return s, nil
}

// UseCA makes the login name a bundle, which need not exist yet. It does not replace another,
// since the hosts that use that one would lose their BMCs.
func (s *Secrets) UseCA(ctx context.Context, c client.Reader, name string) error {
	if other := s.Credentials.Annotations[infrav1.BMCCASecretAnnotation]; other != "" && other != name {
		return fmt.Errorf("the Secret %s allows only the CA bundle %q; drop --ca-secret, or change its annotation %s",
			s.Credentials.Name, other, infrav1.BMCCASecretAnnotation)
	}
	metav1.SetMetaDataAnnotation(&s.Credentials.ObjectMeta, infrav1.BMCCASecretAnnotation, name)
	if name == s.Credentials.Name {
		s.CA = s.Credentials
		return nil
	}
	s.CA = &corev1.Secret{}
	err := c.Get(ctx, client.ObjectKey{Namespace: s.Credentials.Namespace, Name: name}, s.CA)
	if err == nil {
		s.stored[name] = s.CA.DeepCopy()
	} else {
		s.CA.ObjectMeta = metav1.ObjectMeta{Namespace: s.Credentials.Namespace, Name: name, Labels: map[string]string{moveLabel: ""}}
	}
	return client.IgnoreNotFound(err)
}

// CAName returns the name of the bundle, or "".
func (s *Secrets) CAName() string { return cmp.Or(s.CA, &corev1.Secret{}).Name }

// Allow adds hosts to the login's allow-list, and leaves the rest of it as it is written.
func (s *Secrets) Allow(hosts []string) {
	if len(hosts) == 0 {
		return
	}
	if list := strings.TrimSpace(s.Credentials.Annotations[infrav1.BMCAddressesAnnotation]); list != "" {
		hosts = slices.Concat([]string{list}, hosts)
	}
	metav1.SetMetaDataAnnotation(&s.Credentials.ObjectMeta, infrav1.BMCAddressesAnnotation, strings.Join(hosts, ", "))
}

// Pin adds certificates to the bundle.
func (s *Secrets) Pin(certificates []*x509.Certificate) error {
	if len(certificates) == 0 {
		return nil
	}
	bundle := access.Bundle(s.CA)
	for _, certificate := range certificates {
		if !slices.ContainsFunc(bundle, func(der []byte) bool { return slices.Equal(der, certificate.Raw) }) {
			bundle = append(bundle, certificate.Raw)
		}
	}
	var text []byte
	for _, der := range bundle {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	if len(text) > corev1.MaxSecretSize {
		return fmt.Errorf("%d certificates do not fit in the Secret %s; split the sheet, and give each part a credentials Secret of its own", len(bundle), s.CA.Name)
	}
	if s.CA.Data == nil {
		s.CA.Data = map[string][]byte{}
	}
	s.CA.Data["ca.crt"] = text
	return nil
}

// TrustOnly puts a bundle of one certificate in the place of the login's, for Secrets that will not be saved.
func (s *Secrets) TrustOnly(certificate *x509.Certificate) error {
	s.CA = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.Credentials.Name + "-fingerprint"}}
	metav1.SetMetaDataAnnotation(&s.Credentials.ObjectMeta, infrav1.BMCCASecretAnnotation, s.CA.Name)
	return s.Pin([]*x509.Certificate{certificate})
}

// Get and List make Secrets the client.Reader that the credential policy needs.
func (s *Secrets) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	for _, secret := range []*corev1.Secret{s.Credentials, s.CA} {
		if secret != nil && secret.Name == key.Name && (secret.Data != nil || s.stored[key.Name] != nil) {
			secret.DeepCopyInto(into.(*corev1.Secret))
			return nil
		}
	}
	return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
}

func (s *Secrets) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return apierrors.NewMethodNotSupported(corev1.Resource("secrets"), "list")
}

// Save writes what has changed, and reports each write. The bundle goes first, so that the login never names one that is missing.
func (s *Secrets) Save(ctx context.Context, c client.Client, report func(name, operation string)) error {
	for _, secret := range slices.Compact([]*corev1.Secret{cmp.Or(s.CA, s.Credentials), s.Credentials}) {
		var err error
		operation := Configured
		switch before := s.stored[secret.Name]; {
		case before == nil && secret.Data == nil, equality.Semantic.DeepEqual(before, secret):
			continue
		case before == nil:
			operation, err = Created, c.Create(ctx, secret)
		default:
			err = c.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s: %w", secret.Name, err)
		}
		report(secret.Name, operation)
	}
	return nil
}
