package token

import (
	"context"
	"encoding/json"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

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
