package token

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Sign puts a signal and its binding among the annotations of host, which the
// caller then writes in one patch. report is the content of report.json for
// InspectionResultRefAnnotation, the failure's message for FailureCauseAnnotation,
// and nil for the other signals.
func (c *Credentials) Sign(host *infrav1.PhysicalHost, key, value string, report []byte) {
	metav1.SetMetaDataAnnotation(&host.ObjectMeta, key, value)
	metav1.SetMetaDataAnnotation(&host.ObjectMeta, key+infrav1.BindingSuffix, c.binding(host, key, value, report))
}

// Verify reports whether host carries the signal key, signed for its current
// claim, purpose and boot. The token's expiry plays no part, since a signal that was
// accepted must not be lost to a delay. Nil credentials verify nothing.
func (c *Credentials) Verify(host *infrav1.PhysicalHost, key string, report []byte) bool {
	value, present := host.Annotations[key]
	return present && c.Current() &&
		equal(host.Annotations[key+infrav1.BindingSuffix], c.binding(host, key, value, report))
}

// binding lets only a reader of the token Secret signal to a host: the right to
// edit the host is not enough.
func (c *Credentials) binding(host *infrav1.PhysicalHost, key, value string, report []byte) string {
	reportDigest := ""
	if report != nil {
		reportDigest = digest(report)
	}
	// The first field signs the purpose. Provisioning has the bare label, with which the
	// signals in users' clusters are signed; no other purpose can produce it.
	label := "beskar7-callback-binding-v1"
	if purpose := c.Purpose(); purpose != Provision {
		label += "/" + string(purpose)
	}
	return mac(c.Token(), strings.Join([]string{
		label, key,
		host.Namespace, host.Name, string(host.UID),
		c.text(keyConsumerUID), digest([]byte(c.Nonce())),
		reportDigest, value,
	}, "\x00"))
}
