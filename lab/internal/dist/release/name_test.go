package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValidNames(t *testing.T) {
	for _, c := range []struct{ version, repository, image string }{
		{"", "", "localhost/beskar7-manager:" + DefaultVersion},
		{" v1.2.3\r\n", " registry.example.com/a/b_c ", "registry.example.com/a/b_c:v1.2.3"},
		{"v1.2.3-rc.1", "registry:5000/manager", "registry:5000/manager:v1.2.3-rc.1"},
	} {
		name, err := ParseName(c.version, c.repository)
		require.NoError(t, err)
		assert.Equal(t, c.image, name.Image())
	}
}

func TestBadNamesAreRejectedWithAHint(t *testing.T) {
	for hint, versions := range map[string][]string{
		"like v1.2.3":    {"1.2.3", "v1.2", "v01.2.3", "latest", "v1.2.3/../..", "v1.2.3 v2", "$(VERSION)", "v 1.2.3"},
		"use no +":       {"v1.2.3+build"},
		"128 characters": {"v1.2.3-" + strings.Repeat("a", 128)},
		"too high":       {"v1.4294967296.0"},
	} {
		for _, version := range versions {
			_, err := ParseName(version, "")
			assert.ErrorContains(t, err, hint, version)
		}
	}
	for _, repository := range []string{
		"manager", "team/manager", "example.com", "example.com/", "example.com/Manager", "example.com/m:v1", "example.com/m@sha256:00",
		"https://example.com/m", "example.com/a b", "example.com/a\nb", `example.com/m", newTag: "x`, "example.com/" + strings.Repeat("a", 255),
	} {
		_, err := ParseName("", repository)
		assert.ErrorContains(t, err, "like registry.example.com/beskar7-manager", repository)
	}
}
