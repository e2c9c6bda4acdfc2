package tilt

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/lab"
)

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	const clean = "hosts: 2\nclusters: 2\nlabFile: ~/lab.yaml\ndelvePort: 40000\nmanagerFlags:\n- --zap-devel\n- --inspector-kernel-args=a b\n"
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"), "\n---\n" + strings.Replace(clean, "40000", `"40000"`, 1)} {
		settings, err := parseSettings([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, Settings{
			Lab:          lab.Config{Hosts: 2, Clusters: 2, File: "/home/me/lab.yaml"},
			ManagerFlags: []string{"--zap-devel", "--inspector-kernel-args=a b"}, DelvePort: 40000,
		}, settings)
	}
}

func TestSettingsThatSetNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	settings, err := LoadSettings()
	require.NoError(t, err)
	assert.Zero(t, settings)
	for _, text := range []string{"", "# hosts: 2\n", "managerFlags:\n# - --zap-devel\n", "managerFlags: []\ndelvePort:\n"} {
		settings, err := parseSettings([]byte(text))
		require.NoError(t, err, text)
		assert.Zero(t, settings, text)
	}
}

func TestMistakesInTheSettings(t *testing.T) {
	for text, want := range map[string]string{
		"\nhost: 2":                                     `tilt-settings.yaml:2: unknown key "host"; did you mean "hosts"?`,
		"hosts: 0":                                      "use at least 1",
		"clusters: 3":                                   "use at most 2",
		"delvePort: 80":                                 "use at least 1024",
		"managerFlags: --zap-devel":                     "is not a list",
		"managerFlags: [--bmc-proxy a:hush@b]":          "write each as an item of its own",
		"managerFlags: [\"--a=1\\n--b=hush\"]":          "write each as an item of its own",
		"managerFlags: [zap-devel]":                     "like --zap-log-level=debug",
		"managerFlags: [--zap-devel --secure=1]":        "write each as an item of its own",
		"managerFlags: [--zap-log-level=5 --zap-devel]": "write each as an item of its own",
	} {
		_, err := parseSettings([]byte(text))
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hush")
	}
}

func TestTheManualsSettings(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/develop/tilt.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(hosts:.*?)```").FindSubmatch(page)
	require.NotNil(t, example)
	settings, err := parseSettings(example[1])
	require.NoError(t, err)
	assert.NotEmpty(t, settings.ManagerFlags)
}
