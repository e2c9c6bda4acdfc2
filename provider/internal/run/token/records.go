package token

import (
	"context"
	"encoding/json"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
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

// Served returns the settings that Consume or Mount recorded with the present nonce, or nil.
// Nil credentials have none.
func (c *Credentials) Served() (settings map[string]string) {
	if c == nil || !c.Consumed() && c.Medium() == nil || json.Unmarshal(c.secret.Data[keyServed], &settings) != nil {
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

// keyNetworkData holds the hash of the token with which the network data were last fetched.
const keyNetworkData = "network-data-fetched"

// FetchedNetworkData reports whether NoteNetworkData was called with the present token.
func (c *Credentials) FetchedNetworkData() bool {
	return c.text(keyNetworkData) == digest([]byte(c.Token()))
}

// NoteNetworkData stores that the inspector has been given its network data. Only the first call of a run writes.
func (s Store) NoteNetworkData(ctx context.Context, c *Credentials) error {
	if c.FetchedNetworkData() {
		return nil
	}
	return s.write(ctx, c, map[string]string{keyNetworkData: digest([]byte(c.Token()))})
}

const (
	// keyReport holds a copy of the host's last report. clusterctl move drops a
	// host's status, but takes along the Secret that it owns.
	keyReport = "last-inspection-report"
	// maxKeptReport is more than the callback server stores of any report, and
	// half of what a Secret can hold.
	maxKeptReport = 512 << 10
)

// KeptReport returns the report that KeepReport stored, or nil. Nil credentials have none.
func (c *Credentials) KeptReport() *infrav1.InspectionReport {
	if c == nil || len(c.secret.Data[keyReport]) > maxKeptReport {
		return nil
	}
	report := &infrav1.InspectionReport{}
	// The API server would refuse a status whose report has no timestamp.
	if json.Unmarshal(c.secret.Data[keyReport], report) != nil || report.Timestamp.IsZero() {
		return nil
	}
	return report
}

// KeepReport stores a copy of report, unless that is stored already. One that
// is too large only voids the copy of an earlier one.
func (s Store) KeepReport(ctx context.Context, c *Credentials, report *infrav1.InspectionReport) error {
	if report == nil {
		return nil
	}
	content, err := json.Marshal(report)
	if len(content) > maxKeptReport {
		content = nil
	}
	if err != nil || string(content) == c.text(keyReport) {
		return err
	}
	return s.write(ctx, c, map[string]string{keyReport: string(content)})
}
