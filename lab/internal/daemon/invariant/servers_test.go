package invariant

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

// rack has addresses that are their servers' names. Its cluster has what the checker
// has been told, and these objects besides.
type rack struct {
	hosts    []*infrav1.PhysicalHost
	machines []*infrav1.Beskar7Machine
	unsure   bool
	released string
	medium   bool
}

func (rack) ServerAt(address string) string { return address }

func (r rack) Current(string, []string) ([]*infrav1.PhysicalHost, []*infrav1.Beskar7Machine, bool) {
	return r.hosts, r.machines, !r.unsure
}

func (r rack) IsReleased(machine string, _ types.UID) bool { return machine == r.released }

func (rack) DiskVersions(string) []int64 { return nil }
func (rack) IsBlank(string, int) bool    { return true }

func (r rack) HasMedium(string) bool { return r.medium }

func (r rack) set(c *Checker) { c.rack = r }

func hostAt(name, address, consumer string, annotations ...string) *infrav1.PhysicalHost {
	host := hostIn(fresh, consumer)
	host.Name, host.Spec.RedfishConnection.Address = name, address
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, key, "true")
	}
	return host
}

func at(name, address, consumer string, annotations ...string) step {
	return func(c *Checker) { c.Host(hostAt(name, address, consumer, annotations...), false) }
}

func sent(request string) step {
	return func(c *Checker) {
		method, _, _ := strings.Cut(request, " ")
		c.Write(journal.Event{Time: time.Now(), Kind: journal.BMC, Host: "host-1", Value: method, Text: request})
	}
}

func swapped(on bool) step { return func(c *Checker) { c.Swap("host-1", "host-2", on) } }

func later(*Checker) { <-time.After(inFlight) }

func TestClaimedServerOnly(t *testing.T) {
	const (
		unclaimed = "the BMC of host-1 got a PATCH, and no machine has claimed it"
		atRest    = "the BMC of host-1 got a PATCH, and its machine a is provisioned and is not being deleted"
		misled    = "the BMC of host-1 got a PATCH, and the address of host-2 leads to it, but b has claimed another server"
	)
	var (
		patch    = sent("PATCH /redfish/v1/Systems/1 204")
		powerOff = sent("POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset 204")
		on, off  = saw(journal.Power, journal.On, ""), saw(journal.Power, journal.Off, "")

		idle      = all(off, at("host-1", "host-1", ""), at("host-2", "host-2", ""))
		claimed   = all(idle, lives("a", ""), at("host-1", "host-1", "a"))
		live      = all(claimed, on, lives("a", onHost), later)
		neighbour = all(lives("b", ""), at("host-2", "host-2", "b"))
		edited    = at("host-2", "host-1", "b")
		freed     = all(at("host-1", "host-1", ""), gone("a"), later)
		released  = all(live, deleting("a", onHost), freed)
	)
	leaving := machineWith("a", onHost)
	leaving.DeletionTimestamp = new(metav1.Now())

	runCases(t, ClaimedServerOnly, "host-1", map[string]testCase{
		"a boot":                       silent(claimed, patch, powerOff),
		"a look":                       silent(idle, sent("GET /redfish/v1/Systems/1 200"), sent("POST /redfish/v1/SessionService/Sessions 201")),
		"the override after a run":     silent(claimed, lives("a", onHost, infrav1.BootOverridePendingAnnotation), later, patch),
		"a release":                    silent(live, deleting("a", onHost), later, patch, powerOff),
		"a write that was on its way":  silent(claimed, hostGone, patch),
		"a debt":                       silent(released, patch, powerOff, off, later, patch),
		"a claim through a twin":       silent(idle, at("twin", "host-1", "a"), patch),
		"a host that was pinned again": silent(idle, neighbour, at("host-2", "host-1", "b", infrav1.RepinAnnotation), edited, later, patch),
		"a boot beside a misled claim": silent(claimed, neighbour, edited, later, patch),
		"a swap that is put right":     silent(claimed, neighbour, swapped(true), later, swapped(false), patch),
		"a claim in the midst of one":  silent(idle, swapped(true), at("host-1", "host-1", "a"), swapped(false), later, patch),
		"a claim that is seen late":    silent(idle, rack{hosts: []*infrav1.PhysicalHost{hostAt("host-1", "host-1", "a")}}.set, patch),
		"a deletion that is seen late": silent(live, rack{machines: []*infrav1.Beskar7Machine{leaving}}.set, patch),
		"a cluster that cannot say":    silent(idle, rack{unsure: true}.set, patch),

		"a free server":               fires(unclaimed, idle, patch),
		"a host that is gone":         fires(unclaimed, claimed, hostGone, later, patch),
		"an edit to a free neighbour": fires(misled, idle, neighbour, edited, patch),
		"an edit to a live neighbour": fires(atRest, live, neighbour, edited, patch),
		"two claims that are swapped": fires(misled, claimed, neighbour, swapped(true), later, patch),
		"the twin of a live host":     fires(atRest, live, at("twin", "host-1", "b"), patch),
		"after a force-release":       fires(unclaimed, live, lives("a", onHost, infrav1.ForceReleaseAnnotation), freed, patch),
		"a debt for another's OS":     fires(unclaimed, released, off, on, patch),
		"a debt that has been paid":   fires("the BMC of host-1 got a POST, and no machine has claimed it", released, off, later, powerOff),
		"a debt after the next claim": fires(atRest, released, at("host-1", "host-1", "a"), lives("a", onHost), later, patch),
	})
}
