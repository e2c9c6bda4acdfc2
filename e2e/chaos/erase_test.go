//go:build e2e

package chaos_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// twoDisks is a VM of the shared lab. The OS goes to its first disk, which is the smaller.
const twoDisks, osDiskBytes = "host-3", 1 << 30

// markerAt is in the middle of the OS disk, far beyond what the image covers.
const markerAt = osDiskBytes / 2

// disk is the file behind a VM's disk.
type disk string

// mark writes random text to the disk, and returns it.
func (d disk) mark(t *testing.T) string {
	marker := rand.Text()
	dd := suite.Exec(t, suite.AsRoot("dd", "of="+string(d), "oflag=seek_bytes", fmt.Sprint("seek=", markerAt), "conv=notrunc,fsync", "status=none")...)
	dd.Stdin = strings.NewReader(marker)
	suite.Run(t, 0, dd)
	require.True(t, d.holds(t, marker))
	return marker
}

func (d disk) holds(t *testing.T, marker string) bool {
	dd := suite.AsRoot("dd", "if="+string(d), "iflag=skip_bytes,count_bytes", fmt.Sprint("skip=", markerAt), fmt.Sprint("count=", len(marker)), "status=none")
	return suite.Run(t, 0, suite.Exec(t, dd...)) == marker
}

func (d disk) checksum(t *testing.T) string {
	return suite.Run(t, 0, suite.Exec(t, suite.AsRoot("cksum", string(d))...))
}

// provisionOn returns once a new machine's OS is up.
func provisionOn(t *testing.T, host, machine string) {
	userData := "join-token: " + rand.Text() + "\n"
	require.NoError(t, suite.Lab().CreateMachine(t.Context(), lab.Machine{Name: machine, Host: host, UserData: userData}))
	suite.WaitForConsole(t, host, 0, userData+"+tiny: ready\n")
}

func remove(t *testing.T, machine string) {
	kubectl(t, "delete", "cluster/"+machine, "secret/"+machine+"-bootstrap", "--ignore-not-found", "--timeout="+suite.ReleaseTimeout.String())
}

func waitForReason(t *testing.T, host, condition, reason string) {
	kubectl(t, "wait", "physicalhost", host, "--timeout="+suite.ReleaseTimeout.String(),
		`--for=jsonpath={.status.conditions[?(@.type=="`+condition+`")].reason}=`+reason)
}

// The force-release comes first, so that the machine which pays for it is the one to release.
func TestAMachineLeavesNothingBehind(t *testing.T) {
	var osDisk, otherDisk disk
	var otherBefore string
	testenv.Test(t, features.New("a VM with two disks and default settings").Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		osDisk, otherDisk = disk(suite.DiskFile(t, twoDisks, 0)), disk(suite.DiskFile(t, twoDisks, 1))
		otherDisk.mark(t)
		otherBefore = otherDisk.checksum(t)
		return ctx
	}).Assess("after a force-release, the next machine's run erases the OS disk", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		provisionOn(t, twoDisks, "forced")
		marker := osDisk.mark(t)
		kubectl(t, "annotate", "beskar7machine", "forced", infrav1.ForceReleaseAnnotation+"=true")
		remove(t, "forced")
		waitForReason(t, twoDisks, infrav1.HostCleanedCondition, infrav1.CleaningOwedReason)
		require.True(t, osDisk.holds(t, marker), "a force-release boots nothing")

		provisionOn(t, twoDisks, "next")
		assert.False(t, osDisk.holds(t, marker))
		return ctx
	}).Assess("a release zeroes all of it, and no other disk", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		osDisk.mark(t)
		remove(t, "next")
		suite.WaitForHost(t, suite.ReleaseTimeout, twoDisks, suite.Released)
		waitForReason(t, twoDisks, infrav1.HostCleanedCondition, infrav1.HostCleanedReason)
		suite.Run(t, 0, suite.Exec(t, suite.AsRoot("cmp", fmt.Sprint("--bytes=", osDiskBytes), string(osDisk), "/dev/zero")...))
		assert.Equal(t, otherBefore, otherDisk.checksum(t))
		return ctx
	}).Teardown(func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		remove(t, "forced")
		remove(t, "next")
		suite.WaitForHost(t, suite.ReleaseTimeout, twoDisks, suite.Released)
		return labIsClean(ctx, t, cfg)
	}).Feature())
}
