package invariant

import (
	"testing"
	"time"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
)

func sentToDrive(method, action string, status int) step {
	return func(c *Checker) {
		text := method + " /redfish/v1/Systems/1/VirtualMedia/Cd" + action + " "
		c.Write(journal.Event{Time: time.Now(), Kind: journal.BMC, Host: "host-1", Value: method, Status: status, Text: text})
	}
}

func TestOnlyAnEjectIsOwedToALiveServer(t *testing.T) {
	const atRest = "the BMC of host-1 got a POST, and its machine a is provisioned and is not being deleted"
	var (
		insert = sentToDrive("POST", "/Actions/VirtualMedia.InsertMedia", 204)
		eject  = sentToDrive("POST", "/Actions/VirtualMedia.EjectMedia", 204)
		patch  = sentToDrive("PATCH", "", 204)

		claimed     = all(lives("a", ""), at("host-1", "host-1", "a"))
		provisioned = all(lives("a", onHost), later)
	)
	runCases(t, ClaimedServerOnly, "host-1", map[string]testCase{
		"an owed eject":            silent(claimed, insert, provisioned, eject),
		"one by PATCH":             silent(claimed, patch, provisioned, patch),
		"one that failed at first": silent(claimed, insert, provisioned, sentToDrive("POST", "/Actions/VirtualMedia.EjectMedia", 500), later, eject),

		"somebody else's medium": fires(atRest, claimed, provisioned, eject),
		"a debt that was paid":   fires(atRest, claimed, insert, provisioned, eject, later, eject),
		"an insert":              fires(atRest, claimed, provisioned, insert),
	})
}

func TestAMediumIsNotForgotten(t *testing.T) {
	owes, paid := at("host-1", "host-1", "", infrav1.MediumAnnotation), at("host-1", "host-1", "")
	cluster := []*infrav1.PhysicalHost{hostAt("host-1", "host-1", "")}
	inserted := rack{medium: true, hosts: cluster}.set
	runCases(t, NothingLeftBehind, "host-1", map[string]testCase{
		"it is out":             silent(rack{hosts: cluster}.set, owes, paid),
		"it is owed":            silent(inserted, owes, owes),
		"it is somebody else's": silent(inserted, paid, paid),
		"it is still in":        fires("host-1 owes no eject, and host-1 still holds its medium", inserted, owes, paid),
	})
}
