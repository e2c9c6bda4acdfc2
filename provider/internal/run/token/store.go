package token

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cluster-api/util/labels/format"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// SecretSuffix follows the host's name in the name of its token Secret.
const SecretSuffix = "-bootstrap-token"

// afterRun is how long a token outlives its run, for retries of the last call.
const afterRun = 5 * time.Minute

// The two ways in which a host has no credentials.
const (
	ErrMissing Denied = "the host has no token Secret"
	ErrForeign Denied = "a Secret that the host does not own has the name of its token Secret"
)

// IsAbsent reports whether err is ErrMissing or ErrForeign.
func IsAbsent(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrForeign) }

// ForeignNote tells an operator what to do about ErrForeign.
func ForeignNote(host *infrav1.PhysicalHost) string {
	return fmt.Sprintf("Secret %s does not belong to host %s. Delete it, and the host is booted", host.Name+SecretSuffix, host.Name)
}

// Timeouts are the limits of a run, from which the lifetimes follow.
type Timeouts struct {
	Inspection, Deployment time.Duration
	// Cleaning is how long a free host's erase may get no further.
	Cleaning time.Duration
}

// The life of a new value, and what must be left of an old one to use it again.
func (t Timeouts) nonceLife() time.Duration { return max(10*time.Minute, t.nonceNeed()+time.Minute) }
func (t Timeouts) nonceNeed() time.Duration { return t.Inspection }
func (t Timeouts) tokenNeed() time.Duration { return t.Inspection + t.Deployment + 10*time.Minute }
func (t Timeouts) tokenLife() time.Duration {
	return max(time.Hour, t.Inspection+50*time.Minute, t.tokenNeed()+10*time.Minute)
}

// Store reads and writes token Secrets. Every write is checked against the
// version that was read, and returns the API server's conflict if it lost.
type Store struct {
	// Client must not cache Secrets. The manager's client does not.
	Client client.Client
	// Live must not cache anything.
	Live client.Reader
}

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create;update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=beskar7machines,verbs=get

// Get returns the credentials of a host, whichever claim they were issued for.
func (s Store) Get(ctx context.Context, host *infrav1.PhysicalHost) (*Credentials, error) {
	c, _, err := s.read(ctx, host)
	return c, err
}

// read counts the Secret that an earlier host of this name has left over as missing, and returns it.
func (s Store) read(ctx context.Context, host *infrav1.PhysicalHost) (c *Credentials, leftover *corev1.Secret, err error) {
	secret := &corev1.Secret{}
	err = s.Client.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: host.Name + SecretSuffix}, secret)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil, ErrMissing
	case err != nil:
		return nil, nil, fmt.Errorf("reading the token Secret: %w", err)
	case metav1.IsControlledBy(secret, host):
		return &Credentials{host: host, secret: secret}, nil, nil
	case isLeftover(secret, host):
		return nil, secret, ErrMissing
	}
	return nil, nil, ErrForeign
}

// Machine returns the machine that the credentials were issued to, or
// ErrOtherClaim if it is gone or no longer holds the host. It returns nil for a host's own.
func (s Store) Machine(ctx context.Context, c *Credentials) (*infrav1.Beskar7Machine, error) {
	if !c.Current() {
		return nil, ErrOtherClaim
	}
	if c.IssuedTo(nil) {
		return nil, nil
	}
	machine := &infrav1.Beskar7Machine{}
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: c.host.Namespace, Name: c.host.ConsumerName()}, machine)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the host's machine: %w", err)
	}
	// A Secret that records no UID goes by the name alone.
	if err != nil || c.text(keyConsumerUID) != "" && !c.IssuedTo(machine) {
		return nil, ErrOtherClaim
	}
	return machine, nil
}

// Issue makes sure that the host has a token and an unused nonce that last for a whole run.
// machine has claimed the host, or is nil for a free host's own run. Issue keeps what is
// still good, and then writes nothing. It returns ErrForeign if another Secret is in the way.
//
// A new nonce starts a new boot and voids every pending signal. So call Issue
// only for a host that is off; one that is on may have used the nonce already.
func (s Store) Issue(ctx context.Context, host *infrav1.PhysicalHost, purpose Purpose, machine *infrav1.Beskar7Machine, timeouts Timeouts, now time.Time) (*Credentials, error) {
	var consumer, consumerUID, claimUID, jobID string
	switch job := ownership.JobOf(host); {
	case machine != nil && purpose == Provision && host.ConsumerName() == machine.Name:
		consumer, consumerUID, claimUID = machine.Name, string(machine.UID), string(host.Spec.ConsumerRef.UID)
	case machine == nil && job.Active() && purpose == Purpose(job.Mode):
		jobID, timeouts.Inspection = job.ID, max(timeouts.Inspection, timeouts.Cleaning)
	default:
		return nil, fmt.Errorf("the claim on host %s does not allow this run to %s it", host.Name, purpose)
	}
	c, err := s.getOrNew(ctx, host)
	if err != nil {
		return nil, err
	}

	keepToken := c.IssuedTo(machine) && c.Purpose() == purpose && c.Intact() && c.time(keyExpiresAt).Sub(now) > timeouts.tokenNeed()
	if keepToken && c.Nonce() != "" && !c.Consumed() && c.time(keyNonceExpiresAt).Sub(now) >= timeouts.nonceNeed() {
		return c, nil
	}
	values := map[string]string{keyNonce: random(), keyNonceExpiresAt: stamp(now.Add(timeouts.nonceLife())), keyProgress: ""}
	if machine != nil {
		values[keyInspector] = machine.Spec.InspectionImageURL
	}
	if !keepToken {
		values[keyToken] = random()
		values[keyTokenHash] = digest([]byte(values[keyToken]))
		values[keyServed], values[keyEarlyCall] = "", ""
		values[keyIssuedAt] = stamp(now)
		values[keyExpiresAt] = stamp(now.Add(timeouts.tokenLife()))
		values[keyPurpose], values[keyJob] = string(purpose), jobID
		values[keyConsumer], values[keyConsumerUID], values[keyClaimUID] = consumer, consumerUID, claimUID
	}
	if err := s.write(ctx, c, values); err != nil {
		return nil, err
	}
	return c, nil
}

func (s Store) getOrNew(ctx context.Context, host *infrav1.PhysicalHost) (*Credentials, error) {
	c, leftover, err := s.read(ctx, host)
	if leftover != nil {
		if err := s.deleteLeftover(ctx, leftover, host); err != nil {
			return nil, err
		}
	}
	if errors.Is(err, ErrMissing) {
		return &Credentials{host: host, secret: &corev1.Secret{ObjectMeta: OwnedMeta(host, SecretSuffix), Type: corev1.SecretTypeOpaque}}, nil
	}
	return c, err
}

// KeepInspector stores the URL of the inspector that the host's next own run boots, unless that is stored already.
func (s Store) KeepInspector(ctx context.Context, host *infrav1.PhysicalHost, url string) error {
	c, err := s.getOrNew(ctx, host)
	if err != nil || c.Inspector() == url {
		return err
	}
	return s.write(ctx, c, map[string]string{keyInspector: url})
}

// RemoveEnded removes the token and the nonce of a job that is over. They open nothing by then.
func (s Store) RemoveEnded(ctx context.Context, c *Credentials) error {
	if c.Purpose() == Provision || c.Token() == "" || c.Current() {
		return nil
	}
	return s.write(ctx, c, map[string]string{
		keyToken: "", keyTokenHash: "", keyIssuedAt: "", keyExpiresAt: "", keyNonce: "", keyNonceExpiresAt: "", keyJob: "", keyProgress: "", keyMedium: "",
	})
}

// CutExpiry makes the token expire within five minutes, once its run has ended.
// It never extends a token, so only the first call writes.
func (s Store) CutExpiry(ctx context.Context, c *Credentials, now time.Time) error {
	limit := now.Add(afterRun)
	if !c.time(keyExpiresAt).After(limit) {
		return nil
	}
	return s.write(ctx, c, map[string]string{keyExpiresAt: stamp(limit)})
}

// Consume records that the client at an address has used the nonce, and the settings
// of the script that it got, unless that is recorded already. Of several clients that
// race, one succeeds.
func (s Store) Consume(ctx context.Context, c *Credentials, client string, settings map[string]string, now time.Time) error {
	if c.Consumed() {
		return nil
	}
	served, _ := json.Marshal(settings) // It holds only texts.
	return s.write(ctx, c, map[string]string{
		keyServed:         string(served),
		keyConsumedAt:     stamp(now),
		keyConsumedHash:   digest([]byte(c.Nonce())),
		keyConsumedClient: mac(c.Nonce(), client),
	})
}

// ExcludeFromBackup labels a Secret that was stored without ExcludeFromBackupLabel.
func (s Store) ExcludeFromBackup(ctx context.Context, c *Credentials) error {
	if metav1.HasLabel(c.secret.ObjectMeta, infrav1.ExcludeFromBackupLabel) {
		return nil
	}
	return s.write(ctx, c, nil)
}

// write changes c only if the write succeeds. An empty value removes its key.
func (s Store) write(ctx context.Context, c *Credentials, values map[string]string) error {
	secret := c.secret.DeepCopy()
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range values {
		if secret.Data[key] = []byte(value); value == "" {
			delete(secret.Data, key)
		}
	}
	if !metav1.HasLabel(secret.ObjectMeta, infrav1.ExcludeFromBackupLabel) {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, infrav1.ExcludeFromBackupLabel, "true")
	}
	var err error
	if secret.ResourceVersion == "" {
		err = s.Client.Create(ctx, secret)
	} else {
		err = s.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("writing the token Secret: %w", err)
	}
	c.secret = secret
	return nil
}

// OwnedMeta returns the metadata of an object that is named for a host, moves
// with it and is deleted with it.
func OwnedMeta(host *infrav1.PhysicalHost, suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: host.Namespace,
		Name:      host.Name + suffix,
		Labels: map[string]string{
			infrav1.OwnedByLabel:           infrav1.OwnedByManager,
			infrav1.ExcludeFromBackupLabel: "true",
			// A name may be longer than a label can hold; then this hashes it.
			infrav1.HostLabel: format.MustFormatValue(host.Name),
		},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: infrav1.GroupVersion.String(),
			Kind:       infrav1.PhysicalHostKind,
			Name:       host.Name,
			UID:        host.UID,
			Controller: new(true),
		}},
	}
}

func random() string {
	var b [32]byte
	_, _ = rand.Read(b[:]) // It never returns an error.
	return base64.RawURLEncoding.EncodeToString(b[:])
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
