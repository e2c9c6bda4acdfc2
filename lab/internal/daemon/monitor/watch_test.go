package monitor

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func configMap(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: named(name)} }

// watchConfigMaps returns a look at what has been taken since the last.
func watchConfigMaps(a *api) func() []string {
	taken := make(chan string, 100)
	a.must(startWatcher(a.t.Context(), a.reader, &corev1.ConfigMapList{}, func(object *corev1.ConfigMap, c change) {
		taken <- object.Name + map[bool]string{true: " gone"}[c.gone] + map[bool]string{true: " after a gap"}[c.afterGap]
	}))
	return func() (all []string) {
		for len(taken) > 0 {
			all = append(all, <-taken)
		}
		return all
	}
}

func TestEveryVersionInTheNamespaceIsTaken(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		a.create(configMap("old"))
		a.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "old-elsewhere"}})
		taken, object := watchConfigMaps(a), configMap("new")
		a.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "new-elsewhere"}})
		a.create(object)
		a.update(object)
		a.delete(object)
		assert.Equal(t, []string{"old after a gap", "new", "new", "new gone"}, taken())
	})
}

func TestAStreamThatRunsOutIsContinuedAtOnce(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		taken := watchConfigMaps(a)
		a.streams[0].Action(watch.Bookmark, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "77"}})
		a.streams[0].Stop()
		synctest.Wait()
		assert.Equal(t, []string{"listed", "77"}, a.from)
		assert.Equal(t, 1, a.lists)
		assert.Empty(t, taken())
	})
}

func TestAVersionThatIsTooOldBringsAList(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		taken := watchConfigMaps(a)
		a.create(configMap("seen"))
		a.streams[0].Error(&metav1.Status{Code: http.StatusGone})
		a.settle()
		assert.Equal(t, []string{"listed", "listed"}, a.from)
		assert.Equal(t, []string{"seen"}, taken())
	})
}

func TestWhatHappenedInAnOutageIsMarkedAndInOrder(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		changed, leaving, replacement := configMap("changed"), configMap("leaving"), configMap("replaced")
		leaving.Finalizers, replacement.UID = []string{"test/keep"}, "another"
		for _, object := range []*corev1.ConfigMap{configMap("same"), configMap("removed"), configMap("replaced"), changed, leaving} {
			a.create(object)
		}
		taken := watchConfigMaps(a)
		taken()

		a.setDown(true)
		a.update(changed)
		a.delete(leaving)
		a.delete(configMap("removed"))
		a.delete(configMap("replaced"))
		a.create(replacement)
		a.update(replacement) // The fake counts each object's versions from 1.
		want := []string{"changed after a gap", "replaced after a gap"}
		for i := range 20 {
			a.create(configMap(fmt.Sprint(i)))
			want = append(want, fmt.Sprint(i, " after a gap"))
		}
		a.setDown(false)
		if got := taken(); assert.Len(t, got, 3+len(want)) {
			assert.ElementsMatch(t, []string{"removed gone after a gap", "replaced gone after a gap"}, got[:2])
			assert.Equal(t, "leaving after a gap", got[2])
			assert.ElementsMatch(t, want, got[3:])
		}
		a.update(changed)
		assert.Equal(t, []string{"changed"}, taken())
	})
}

func TestAClusterThatCannotBeListedIsAnError(t *testing.T) {
	withAPI(t, func(t *testing.T, a *api) {
		a.setDown(true)
		assert.ErrorIs(t, New(noLab{}, io.Discard).WatchCluster(t.Context(), "mgmt", a.reader), errDown)
	})
}
