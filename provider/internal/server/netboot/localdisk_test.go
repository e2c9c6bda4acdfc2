package netboot_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

func TestABIOSTriesEachDiskBeginningBehindTheDataDisks(t *testing.T) {
	for skipped, want := range map[int32][]string{0: {"0x80", "0x81", "0x9f"}, 2: {"0x82", "0x83", "0x81"}, -1: {"0x80", "0x81", "0x9f"}} {
		host := fixture.Host("ns", "h")
		host.Spec.BootMACAddress = fixture.MAC
		host.Status.InspectionReport = &infrav1.InspectionReport{Report: wire.Report{BIOSDrive: skipped}}
		answer := ask(t, stage(fixture.FakeClient(), host), peer, fixture.MAC)
		assertLocalDisk(t, answer)
		drives := regexp.MustCompile(`0x[0-9a-f]+`).FindAllString(answer.Body.String(), -1)
		assert.Equal(t, want, []string{drives[0], drives[1], drives[len(drives)-1]})
	}
}
