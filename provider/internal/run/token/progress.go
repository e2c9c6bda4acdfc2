package token

import (
	"context"
	"encoding/json"
)

// The keys that tell how far a run has come. A new token clears the last two.
const (
	// keyTokenHash shows that somebody has put another token in the place of the issued one.
	keyTokenHash = "token-hash"
	// keyServed holds the settings from which the last boot script was made.
	keyServed = "boot-script-settings"
	// keyEarlyCall describes the first call of an inspector whose report is not in.
	keyEarlyCall = "early-call"
)

// Intact reports whether the credentials are current and still hold the token that
// was issued. Nil credentials are not intact.
func (c *Credentials) Intact() bool {
	return c.Current() && (c.text(keyTokenHash) == "" || c.text(keyTokenHash) == digest([]byte(c.Token())))
}

// Served returns the settings that Consume recorded with the present nonce, or nil.
// Nil credentials have none.
func (c *Credentials) Served() (settings map[string]string) {
	if c == nil || !c.Consumed() || json.Unmarshal(c.secret.Data[keyServed], &settings) != nil {
		return nil
	}
	return settings
}

// Fetched reports whether a boot script has been served with the present token.
func (c *Credentials) Fetched() bool { return c.Consumed() || c.text(keyServed) != "" }

// EarlyCall returns what NoteEarlyCall stored for the present token.
func (c *Credentials) EarlyCall() string { return c.text(keyEarlyCall) }

// NoteEarlyCall stores what an inspector did in place of sending a report. Only the
// first call of a run writes.
func (s Store) NoteEarlyCall(ctx context.Context, c *Credentials, what string) error {
	if c.EarlyCall() != "" {
		return nil
	}
	return s.write(ctx, c, map[string]string{keyEarlyCall: what})
}
