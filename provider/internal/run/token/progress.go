package token

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// keyProgress holds the last Progress of the present boot.
const keyProgress = "erase-progress"

// longestErase bounds how far progress can put off the expiry of a token.
const longestErase = 30 * 24 * time.Hour

// Progress is how far an erase had come, and when.
type Progress struct {
	wire.EraseProgress

	At metav1.Time `json:"at"`
}

// Progress returns what NoteProgress last stored, or nil. Only current credentials have any.
func (c *Credentials) Progress() *Progress {
	progress := &Progress{}
	if !c.Current() || json.Unmarshal(c.secret.Data[keyProgress], progress) != nil {
		return nil
	}
	return progress
}

// NoteProgress stores the progress of an erase that has got further or finished. The time
// that this took is added to the token's life, so that a slow disk does not use it up.
func (s Store) NoteProgress(ctx context.Context, c *Credentials, progress wire.EraseProgress, now time.Time) error {
	booted := c.time(keyIssuedAt)
	if c.Consumed() {
		booted = c.time(keyConsumedAt)
	}
	last := cmp.Or(c.Progress(), &Progress{At: metav1.NewTime(booted)})
	if last.Finished || progress.Done <= last.Done && !progress.Finished {
		return nil
	}
	text, _ := json.Marshal(Progress{progress, metav1.NewTime(now)}) // It holds only texts, numbers and a time.
	values := map[string]string{keyProgress: string(text)}
	if expiry := c.time(keyExpiresAt).Add(max(0, now.Truncate(time.Second).Sub(last.At.Time))); expiry.Sub(c.time(keyIssuedAt)) < longestErase {
		values[keyExpiresAt] = stamp(expiry)
	}
	return s.write(ctx, c, values)
}
