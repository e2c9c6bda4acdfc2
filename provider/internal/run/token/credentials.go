// Package token keeps a host's bearer token and boot nonce in a Secret that the
// host owns, and signs the signals that are passed to the host controller.
//
// That Secret is the only thing that authenticates a callback or a signal, so
// for that it is always read from the API server and never from a cache.
package token

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

// The keys of the Secret. An operator's own boot service reads keyNonce, so the
// names are a public interface. Writes keep any other key.
const (
	keyToken          = "plaintext-token"
	keyIssuedAt       = "token-issued-at"
	keyExpiresAt      = "token-expires-at"
	keyNonce          = "plaintext-boot-nonce"
	keyNonceExpiresAt = "boot-nonce-expires-at"
	keyPurpose        = "purpose"
	keyConsumer       = "consumer"
	keyConsumerUID    = "consumer-uid"
	// keyClaimUID is the UID in the host's consumerRef at the time of issue. It
	// differs from keyConsumerUID only after the machine was moved or restored.
	keyClaimUID = "claim-uid"

	// keyJob is the ID of the job for which a free host's credentials were issued.
	keyJob = "job"
	// keyInspector is the URL of the inspector of the host's latest run.
	keyInspector = "inspector-image-url"

	keyConsumedAt     = "boot-nonce-consumed-at"
	keyConsumedHash   = "boot-nonce-consumed-hash"
	keyConsumedClient = "boot-nonce-consumed-client-hash"
)

// replayWindow is how long the client that used a nonce may use it again,
// since firmware retries a fetch that it could not finish.
const replayWindow = 2 * time.Minute

// Denied is a definite "no" to a client. Any other error means that Kubernetes could not be
// asked, and proves nothing. Its text is for the log, not for the client.
type Denied string

func (r Denied) Error() string { return string(r) }

// IsDenied reports whether err is or wraps a Denied error.
func IsDenied(err error) bool { return errors.As(err, new(Denied)) }

// The reasons for which a token or a nonce is refused.
const (
	ErrOtherClaim Denied = "the credentials were not issued for the host's current claim"
	ErrWrong      Denied = "the value does not match"
	ErrExpired    Denied = "the value has expired"
	ErrUsed       Denied = "the nonce has been used"
)

// Credentials are the content of a host's token Secret. They go with the host
// object that they were read for, whose claim they are checked against.
type Credentials struct {
	host   *infrav1.PhysicalHost
	secret *corev1.Secret
}

// Token returns the bearer token. It must not be logged.
func (c *Credentials) Token() string { return c.text(keyToken) }

// Nonce returns the boot nonce. It must not be logged.
func (c *Credentials) Nonce() string { return c.text(keyNonce) }

// Boot tells one boot from another, and reveals no secret.
func (c *Credentials) Boot() string { return digest([]byte(c.Nonce()))[:16] }

// Expired reports whether the token has run out.
func (c *Credentials) Expired(now time.Time) bool { return !now.Before(c.time(keyExpiresAt)) }

// Inspector returns the URL of the inspector of the host's latest run. Nil credentials have none.
func (c *Credentials) Inspector() string {
	if c == nil {
		return ""
	}
	return c.text(keyInspector)
}

// Purpose names a kind of run.
type Purpose string

// Provision is the purpose of a machine's run. Credentials for any other are the host's own.
const Provision Purpose = "provision"

// Purpose returns what the credentials were issued for. A Secret that does not say is a machine's.
func (c *Credentials) Purpose() Purpose { return cmp.Or(Purpose(c.text(keyPurpose)), Provision) }

// Current reports whether the credentials were issued for the host's present claim, or are
// those of a free host's job. A new machine with the name of an old one inherits nothing.
// Nil credentials are not current.
func (c *Credentials) Current() bool {
	if c == nil || c.Token() == "" {
		return false
	}
	if c.Purpose() != Provision {
		job := ownership.JobOf(c.host)
		return job.Active() && job.ID == c.text(keyJob) && c.text(keyConsumer) == ""
	}
	if name := c.host.ConsumerName(); name == "" || name != c.text(keyConsumer) {
		return false
	}
	claim, recorded := c.secret.Data[keyClaimUID]
	return !recorded || string(claim) == string(c.host.Spec.ConsumerRef.UID)
}

// IssuedTo reports whether the credentials are current and were issued to this
// very machine object, or for nil to the host itself. If so, the host may already have booted with them.
func (c *Credentials) IssuedTo(machine *infrav1.Beskar7Machine) bool {
	if machine == nil {
		return c.Current() && c.text(keyConsumer) == ""
	}
	return c.Current() && c.text(keyConsumer) == machine.Name && c.text(keyConsumerUID) == string(machine.UID)
}

// CheckBearer returns why a bearer token is refused, or nil.
func (c *Credentials) CheckBearer(presented string, now time.Time) error {
	return c.check(keyToken, keyExpiresAt, presented, now)
}

// CheckNonce returns why a nonce is refused to the client at an address, or nil.
func (c *Credentials) CheckNonce(presented, client string, now time.Time) error {
	if err := c.check(keyNonce, keyNonceExpiresAt, presented, now); err != nil {
		return err
	}
	if !c.Consumed() {
		return nil
	}
	if !equal(c.text(keyConsumedClient), mac(c.Nonce(), client)) || now.Sub(c.time(keyConsumedAt)) > replayWindow {
		return ErrUsed
	}
	return nil
}

// Consumed reports whether a boot script has been fetched with the present nonce.
func (c *Credentials) Consumed() bool {
	return c.text(keyConsumedHash) == digest([]byte(c.Nonce()))
}

// Mirror returns the host's status.bootstrap, but for its URL. It reveals no
// secret. Times are whole seconds, so an unchanged mirror equals the stored one.
func (c *Credentials) Mirror() infrav1.BootstrapStatus {
	hash := func(key string) string {
		if c.text(key) == "" {
			return ""
		}
		return digest(c.secret.Data[key])
	}
	at := func(key string) *metav1.Time {
		if t := c.time(key); !t.IsZero() {
			return &metav1.Time{Time: t.Truncate(time.Second).Local()}
		}
		return nil
	}
	return infrav1.BootstrapStatus{
		TokenHash:                   hash(keyToken),
		IssuedAt:                    at(keyIssuedAt),
		ExpiresAt:                   at(keyExpiresAt),
		BootNonceHash:               hash(keyNonce),
		BootNonceExpiresAt:          at(keyNonceExpiresAt),
		BootNonceConsumedAt:         at(keyConsumedAt),
		BootNonceConsumedHash:       c.text(keyConsumedHash),
		BootNonceConsumedClientHash: c.text(keyConsumedClient),
	}
}

func (c *Credentials) check(valueKey, expiryKey, presented string, now time.Time) error {
	switch {
	case !c.Current():
		return ErrOtherClaim
	case presented == "" || !equal(presented, c.text(valueKey)):
		return ErrWrong
	case !now.Before(c.time(expiryKey)):
		return ErrExpired
	}
	return nil
}

func (c *Credentials) text(key string) string { return string(c.secret.Data[key]) }

// time returns the zero time, which is long past, for a value that does not parse.
func (c *Credentials) time(key string) time.Time {
	t, _ := time.Parse(time.RFC3339, c.text(key))
	return t
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func mac(key, message string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return hex.EncodeToString(h.Sum(nil))
}

// equal compares digests, so that its time tells neither content nor length.
func equal(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(digest([]byte(a))), []byte(digest([]byte(b)))) == 1
}
