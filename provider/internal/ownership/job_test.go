package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
)

func withJob(name string, mode infrav1.CleaningMode, started bool) *infrav1.PhysicalHost {
	h := host(name, "", "S1", a)
	job := ownership.NewJob(h, ownership.Observed(h), mode, "1")
	if started {
		job.StartedAt = new(metav1.Now())
	}
	ownership.StoreJob(h, job)
	return h
}

func TestAnEraseIsPinnedAtOnceAndAnInspectionWhenItStarts(t *testing.T) {
	assert.NotNil(t, ownership.Meant(withJob("x", infrav1.CleaningOSDisk, false)))
	assert.Nil(t, ownership.Meant(withJob("x", "", false)))
	assert.NotNil(t, ownership.Meant(withJob("x", "", true)))
}

func TestARepinDoesNotTurnAnEraseOnAnotherServer(t *testing.T) {
	h := withJob("x", infrav1.CleaningFull, false)
	ownership.Repin(h, nil, ownership.Observed(host("x", "", "S2", b)))
	assert.True(t, ownership.JobOf(h).Failed())
	assert.False(t, ownership.JobOf(h).Active())
}

func TestARunningJobKeepsItsServerFromADuplicate(t *testing.T) {
	duplicate := peers(t, withJob("x", infrav1.CleaningOSDisk, true), host("y", "", "S1", a))[1]
	assert.ErrorContains(t, duplicate.InUse(), "as host x")
	assert.False(t, duplicate.TakenOver())
}

func TestADuplicateIsNotClaimedBeforeItsServerHasBeenErased(t *testing.T) {
	assert.ErrorContains(t, peers(t, withJob("x", infrav1.CleaningOSDisk, false), host("y", "", "S1", a))[1].InUse(), "as host x")
	for _, s := range peers(t, withJob("x", infrav1.CleaningOSDisk, false), withJob("y", infrav1.CleaningOSDisk, false)) {
		assert.Nil(t, s.InUse(), "two that waited for each other would wait for ever")
	}
}
