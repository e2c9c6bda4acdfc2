package invariant

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// diskRack has one server with two disks. Its cluster has the latest version of a host.
type diskRack struct {
	rack
	versions [2]int64
	data     [2]bool
}

func (r *diskRack) DiskVersions(string) []int64     { return []int64{r.versions[0], r.versions[1]} }
func (r *diskRack) IsBlank(_ string, disk int) bool { return !r.data[disk] }

func withDisks(c *Checker) { c.rack = &diskRack{} }

func fills(disk int, data bool) step {
	return func(c *Checker) {
		r := c.rack.(*diskRack)
		r.versions[disk]++
		r.data[disk] = data
	}
}

type edit func(*infrav1.PhysicalHost)

func mode(m infrav1.CleaningMode) edit {
	return func(host *infrav1.PhysicalHost) { host.Spec.Cleaning = &infrav1.Cleaning{Mode: m} }
}

func annotated(key, value string) edit {
	return func(host *infrav1.PhysicalHost) { metav1.SetMetaDataAnnotation(&host.ObjectMeta, key, value) }
}

func requested(host *infrav1.PhysicalHost) { host.Spec.Cleaning = &infrav1.Cleaning{Request: "1"} }
func toInspect(host *infrav1.PhysicalHost) { host.Spec.Inspection = &infrav1.Inspection{Request: "1"} }
func outdated(host *infrav1.PhysicalHost)  { host.ResourceVersion = "old" }
func claimedByA(host *infrav1.PhysicalHost) {
	host.Spec.ConsumerRef = hostIn(fresh, "a").Spec.ConsumerRef
}
func namedAsTwin(host *infrav1.PhysicalHost) { host.Name = "twin" }

func saidClean(host *infrav1.PhysicalHost) {
	host.Status.Conditions = []metav1.Condition{{Type: infrav1.HostCleanedCondition, Status: metav1.ConditionTrue}}
}

// is gives the checker a version of host-1, which the cluster has too.
func is(s stage, edits ...edit) step {
	return func(c *Checker) {
		host := hostIn(s, "")
		host.Spec.RedfishConnection.Address = "host-1"
		for _, edit := range edits {
			edit(host)
		}
		current := host.DeepCopy()
		current.ResourceVersion = ""
		c.rack.(*diskRack).hosts = []*infrav1.PhysicalHost{current}
		c.Host(host, false)
	}
}

var (
	withJob, withDebt = annotated(infrav1.JobAnnotation, "{}"), annotated(infrav1.InstallsAnnotation, `{"installs":[{}]}`)
	withNoDebt        = annotated(infrav1.InstallsAnnotation, `{"eraser":"x"}`)

	switchedOn = saw(journal.Power, journal.On, "")
	erases     = all(switchedOn, saw(journal.Run, journal.Erasing, ""), saw(journal.Erase, journal.Started, ""))
	writing    = all(withDisks, is(deploying, claimedByA), switchedOn, saw(journal.Run, journal.Provisioning, ""), fills(0, true))
	installed  = all(writing, is(ready, claimedByA), saw(journal.Power, journal.Reboot, ""))
	forced     = all(installed, lives("a", "", infrav1.ForceReleaseAnnotation), is(available, withDebt), gone("a"))
)

func TestNothingLeftBehind(t *testing.T) {
	const left = "host-1 is free and Available, and disk 0 of host-1 still holds data of its last machine"
	next := all(is(inUse, claimedByA, withDebt), switchedOn, saw(journal.Run, journal.Provisioning, ""), fills(1, true), fills(1, false))
	runCases(t, NothingLeftBehind, "host-1", map[string]testCase{
		"an erase":                    silent(installed, is(cleaning), fills(0, false), is(available, saidClean)),
		"a disk that the OS has used": silent(installed, fills(1, true), is(cleaning), fills(0, false), is(available)),
		"a failed erase":              silent(installed, is(cleaning), is(cleanFailure)),
		"a debt":                      silent(forced),
		"Metadata":                    silent(installed, is(available, mode(infrav1.CleaningMetadata), saidClean)),
		"Disabled, and then no more":  silent(installed, is(available, mode(infrav1.CleaningDisabled)), is(available)),
		"a host registered again":     silent(installed, hostGone, is(available)),
		"a version that is seen late": silent(installed, is(available, outdated)),
		"the twin of a claimed host":  silent(installed, is(available, namedAsTwin)),

		"no erase":                  fires(left, installed, is(available), is(available)),
		"a deploy that was cut":     fires(left, writing, is(available)),
		"an erase that only claims": fires(left, installed, is(cleaning), is(available, saidClean, withDebt)),
		"Full":                      fires(left, installed, is(available, mode(infrav1.CleaningFull))),
		"a debt that is forgotten":  fires(left, forced, is(available, withNoDebt)),
		"after a move":              fires(left, installed, hostGone, is(ready, claimedByA, withDebt), is(available)),
		"a debt that is not paid":   fires(left, forced, next, is(cleaning), is(available)),
	})
}

func TestErasedOnlyWhenDue(t *testing.T) {
	const start = "host-1 has begun to erase a disk, and "
	const unasked = start + "it has had neither a release nor a request"
	idle, freed := all(withDisks, is(available)), all(installed, is(cleaning, withJob))
	runCases(t, ErasedOnlyWhenDue, "host-1", map[string]testCase{
		"after a release":        silent(freed, erases),
		"again, after a move":    silent(freed, erases, hostGone, is(cleaning, withJob), later, erases),
		"on request":             silent(idle, is(available, requested), erases),
		"in a machine's run":     silent(writing, saw(journal.Erase, journal.Started, "")),
		"as a claim is made":     silent(freed, is(inUse, claimedByA), erases),
		"after a gap":            silent(idle, afterGap("", cleaning), erases),
		"a claimed host":         fires(start+"a has claimed it", freed, is(inUse, claimedByA), later, erases),
		"a request while in use": fires(start+"a has claimed it", installed, is(ready, claimedByA, requested), erases),
		"a new host":             fires(unasked, withDisks, is(available, requested), erases),
		"after a force-release":  fires(unasked, forced, erases),
	})
}

func TestAFreeHostsBMCIsWrittenOnlyForAJobThatWasAskedFor(t *testing.T) {
	const unclaimed = "the BMC of host-1 got a POST, and no machine has claimed it"
	off, boot := saw(journal.Power, journal.Off, ""), sent("POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset 204")
	idle, freed := all(withDisks, off, is(available)), all(installed, off, is(cleaning, withJob))
	runCases(t, ClaimedServerOnly, "host-1", map[string]testCase{
		"after a release":     silent(freed, later, boot),
		"on request":          silent(idle, is(cleaning, requested, withJob), later, boot),
		"for an inspection":   silent(idle, is(freeInspecting, toInspect, withJob), is(freeInspecting, withJob), later, boot),
		"a job of its own":    fires(unclaimed, idle, is(cleaning, withJob), boot),
		"a job that has gone": fires(unclaimed, freed, fills(0, false), is(available), later, boot),
	})
}

func TestOnlyAWideModeMayEraseADataDisk(t *testing.T) {
	const lost = "the data disk of host-1 has been written to"
	overwritten := func(c *Checker) { c.Overwritten("host-1") }
	full := all(installed, is(cleaning, mode(infrav1.CleaningFull)))
	runCases(t, ForeignDataKept, "host-1", map[string]testCase{
		"Full":             silent(full, erases, overwritten),
		"Metadata":         silent(installed, is(cleaning, mode(infrav1.CleaningMetadata)), erases, overwritten),
		"OSDisk":           fires(lost, installed, is(cleaning), erases, overwritten),
		"before the erase": fires(lost, full, overwritten),
		"a later disk":     fires(lost, full, erases, func(c *Checker) { c.DataDiskAdded("host-1") }, overwritten),
	})
}
