package v1beta2_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/beskar7-lab/beskar7/api/v1beta2"
)

func TestConsumerName(t *testing.T) {
	const version, kind = "infrastructure.cluster.x-k8s.io/v1beta2", "Beskar7Machine"
	for ref, want := range map[*corev1.ObjectReference]string{
		nil: "",
		{APIVersion: version, Kind: kind, Name: "m"}:                     "m",
		{APIVersion: version, Kind: kind, Name: "m", Namespace: "ns"}:    "m",
		{APIVersion: version, Kind: kind, Name: "m", Namespace: "other"}: "",
		{APIVersion: version, Kind: "Machine", Name: "m"}:                "",
		{APIVersion: "v1", Kind: kind, Name: "m"}:                        "",
	} {
		host := v1beta2.PhysicalHost{Spec: v1beta2.PhysicalHostSpec{ConsumerRef: ref}}
		host.Namespace = "ns"
		assert.Equal(t, want, host.ConsumerName(), "%v", ref)
	}
}
