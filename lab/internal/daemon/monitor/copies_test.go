package monitor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyTheLatestCopyCounts(t *testing.T) {
	var (
		all  copies[*corev1.Secret]
		told []string
	)
	tell := func(cluster, version string, gone bool) {
		all.from(cluster, func(s *corev1.Secret, c change) {
			told = append(told, fmt.Sprintf("%s in:%s gone:%t", s.ResourceVersion, c.arrivedIn, c.gone))
		})(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "host-0", ResourceVersion: version}}, change{gone: gone})
	}
	// A move.
	tell("mgmt", "1", false)
	tell("target", "2", false)
	tell("mgmt", "3", false)
	tell("mgmt", "4", true)
	tell("target", "5", false)
	// One back that is undone, and the end.
	tell("mgmt", "6", false)
	tell("target", "7", false)
	tell("mgmt", "8", true)
	tell("target", "9", true)
	assert.Equal(t, []string{
		"1 in:mgmt gone:false", "2 in:target gone:false", "5 in: gone:false",
		"6 in:mgmt gone:false", "7 in:target gone:false", "9 in: gone:true",
	}, told)
}
