package version

import (
	"reflect"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABuildSaysWhatItKnows(t *testing.T) {
	commit := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}, {Key: "vcs.modified", Value: modified}}
	}
	for want, build := range map[string]Build{
		"development build (Go recorded no commit)":         describe("", nil),
		"development build (commit 0123456789ab, modified)": describe("", commit("true")),
		"v1.2.3":                       describe("v1.2.3", nil),
		"v1.2.3 (commit 0123456789ab)": describe("v1.2.3", commit("false")),
	} {
		assert.Equal(t, want, build.String())
	}
}

// The linker ignores a variable that does not exist.
func TestLinkFlagNamesThisPackage(t *testing.T) {
	assert.Equal(t, "-X "+reflect.TypeFor[Build]().PkgPath()+".release=v1.2.3", LinkFlag("v1.2.3"))
}
