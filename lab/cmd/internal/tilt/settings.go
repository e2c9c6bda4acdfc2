package tilt

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// SettingsFile, beside the Tiltfile, holds a developer's own settings.
const SettingsFile = "tilt-settings.yaml"

// Settings are the content of SettingsFile. They are zero if there is no such file.
type Settings struct {
	Lab          lab.Config
	ManagerFlags []string
	// DelvePort, on the host's loopback, is zero for no debugger.
	DelvePort int
}

// LoadSettings reads the SettingsFile of the current directory.
func LoadSettings() (Settings, error) {
	if _, err := os.Lstat(SettingsFile); errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	data, err := yamlfile.Read(SettingsFile)
	if err != nil {
		return Settings{}, err
	}
	return parseSettings(data)
}

// managerFlag has a value only after an equals sign, since it is passed as one argument.
var managerFlag = regexp.MustCompile(`^--?[a-z][a-z0-9-]*(=.*)?$`)

func parseSettings(data []byte) (s Settings, err error) {
	source := yamlfile.New(SettingsFile)
	for _, value := range source.OptionalDocument(data).Map("hosts", "clusters", "labFile", "managerFlags", "delvePort").Values {
		if value.IsNull() { // The value has been commented out.
			continue
		}
		switch value.Name() {
		case "hosts":
			s.Lab.Hosts, _ = value.Int(1, network.MaxHosts)
		case "clusters":
			s.Lab.Clusters, _ = value.Int(1, len(state.ClusterNames()))
		case "labFile":
			s.Lab.File = expandHome(value.Word())
		case "delvePort":
			s.DelvePort, _ = value.Int(1024, 65535)
		case "managerFlags":
			s.ManagerFlags = managerFlags(value)
		}
	}
	return s, source.Err()
}

func managerFlags(list yamlfile.Node) (flags []string) {
	if list.IsEmptyList() {
		return nil
	}
	for _, item := range list.List("a flag") {
		flag := item.Word()
		if flag != "" && (!managerFlag.MatchString(flag) || strings.Contains(flag, " --")) {
			// It is not quoted, since a proxy's URL may hold a password.
			item.Errorf("this is not one flag of the manager; write each as an item of its own, like --zap-log-level=debug")
		}
		flags = append(flags, flag)
	}
	return flags
}

// expandHome reads ~/ as a shell would.
func expandHome(path string) string {
	below, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); err == nil && inHome {
		return filepath.Join(home, below)
	}
	return path
}
