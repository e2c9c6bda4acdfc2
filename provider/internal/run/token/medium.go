package token

import (
	"context"
	"encoding/json"
	"time"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// keyMedium holds a mounted, as JSON.
const keyMedium = "boot-medium"

// mediaKeyDigits gives a key 128 bits. BMCs limit the length of an address.
const mediaKeyDigits = 32

// Medium says what a run's medium is made of, so that every replica serves the same bytes.
type Medium struct {
	// Image is the URL of the base image, and Digest its SHA-256.
	Image  string `json:"image"`
	Digest string `json:"digest"`
	// OverHTTP means that the credentials Secret had allowed that, when the medium was inserted.
	OverHTTP bool `json:"overHTTP,omitempty"`
	// Ready means that it is inserted and the override is set, so that a power-on boots it.
	Ready bool `json:"ready,omitempty"`
}

type mounted struct {
	Medium
	Boot string `json:"boot"`
}

// Medium returns what Mount stored for the present nonce, or nil. Nil credentials have none.
func (c *Credentials) Medium() *Medium {
	var m mounted
	if c == nil || json.Unmarshal(c.secret.Data[keyMedium], &m) != nil || c.Nonce() == "" || m.Boot != c.Boot() {
		return nil
	}
	return &m.Medium
}

// MediaKey returns the secret in the medium's address. It must not be logged. Each boot
// has its own, and the nonce cannot be had from it.
func (c *Credentials) MediaKey() string {
	return wire.MediaKeyPrefix + mac(c.Token(), keyMedium+"\x00"+c.Nonce())[:mediaKeyDigits]
}

// CheckMediaKey returns why a key is refused, or nil. It may be used again, since a BMC reads in pieces.
func (c *Credentials) CheckMediaKey(presented string, now time.Time) error {
	switch {
	case !c.Current():
		return ErrOtherClaim
	case c.Medium() == nil || !equal(presented, c.MediaKey()):
		return ErrWrong
	case c.Expired(now):
		return ErrExpired
	}
	return nil
}

// Mount records the medium of the present nonce, and the settings that are on it.
func (s Store) Mount(ctx context.Context, c *Credentials, medium Medium, settings map[string]string) error {
	// Both hold only texts and booleans.
	record, _ := json.Marshal(mounted{medium, c.Boot()})
	served, _ := json.Marshal(settings)
	if c.text(keyMedium) == string(record) && c.text(keyServed) == string(served) {
		return nil
	}
	return s.write(ctx, c, map[string]string{keyMedium: string(record), keyServed: string(served)})
}

// Unmount undoes Mount, for a nonce that is to be used by PXE after all.
func (s Store) Unmount(ctx context.Context, c *Credentials) error {
	if c.Medium() == nil {
		return nil
	}
	return s.write(ctx, c, map[string]string{keyMedium: "", keyServed: ""})
}
