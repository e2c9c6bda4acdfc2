// Package version says which build of b7lab is running.
package version

import (
	"runtime"
	"runtime/debug"
)

// release is set by the linker.
var release string

// LinkFlag returns the linker flag that sets the release version.
func LinkFlag(version string) string {
	return "-X github.com/beskar7-lab/beskar7/lab/internal/workstation/version.release=" + version
}

// Build describes a program. A field that was not recorded at build time is empty.
type Build struct {
	Release string `json:"release"`
	Commit  string `json:"commit"`
	// Modified says that the source differed from the commit.
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
}

// Running describes this program.
func Running() Build {
	var settings []debug.BuildSetting
	if info, ok := debug.ReadBuildInfo(); ok {
		settings = info.Settings
	}
	return describe(release, settings)
}

func describe(release string, settings []debug.BuildSetting) Build {
	build := Build{Release: release, Go: runtime.Version()}
	for _, setting := range settings {
		switch setting.Key {
		case "vcs.revision":
			build.Commit = setting.Value
		case "vcs.modified":
			build.Modified = setting.Value == "true"
		}
	}
	return build
}

func (b Build) String() string {
	const shortCommit = 12
	commit := "commit " + b.Commit[:min(len(b.Commit), shortCommit)]
	if b.Modified {
		commit += ", modified"
	}
	switch {
	case b.Release == "" && b.Commit == "":
		return "development build (Go recorded no commit)"
	case b.Release == "":
		return "development build (" + commit + ")"
	case b.Commit == "":
		return b.Release
	}
	return b.Release + " (" + commit + ")"
}
