// Package ignition recognises an Ignition config, and adds files to one.
package ignition

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// File is a file for the OS, which all may read.
type File struct{ Path, Content string }

var supported = regexp.MustCompile(`^[23]\.\d{1,3}\.\d{1,3}(-experimental)?$`)

// Version returns the version that a config names, or "" if data are no config.
func Version(data []byte) string {
	var config struct {
		Ignition struct{ Version string }
	}
	if json.Unmarshal(data, &config) != nil {
		return ""
	}
	return config.Ignition.Version
}

// Check returns an error unless Wrap can take a config. It repeats nothing of the config.
func Check(config []byte) error {
	if !supported.MatchString(Version(config)) {
		return errors.New("an Ignition config must be JSON with an ignition.version of 2.x.y or 3.x.y")
	}
	return nil
}

var networkFile = regexp.MustCompile(`^/etc/(systemd/network/.+\.network|NetworkManager/system-connections/.+)$`)

// SetsUpNetwork reports whether a config has settings for systemd-networkd or NetworkManager.
// It does not follow the configs that this one includes.
func SetsUpNetwork(data []byte) bool {
	var config struct {
		Networkd struct{ Units []struct{} }
		Storage  struct{ Files []struct{ Path string } }
	}
	_ = json.Unmarshal(data, &config) // What cannot be read sets up nothing.
	return len(config.Networkd.Units) > 0 ||
		slices.ContainsFunc(config.Storage.Files, func(f struct{ Path string }) bool { return networkFile.MatchString(f.Path) })
}

// Wrap returns a config of the same version that writes the files, and includes the given one
// unaltered. Where both have a file, Ignition lets the included one win.
func Wrap(config []byte, files ...File) ([]byte, error) {
	if err := Check(config); err != nil {
		return nil, err
	}
	type object = map[string]any
	version := Version(config)
	isVersion2, include := strings.HasPrefix(version, "2."), "merge"
	if isVersion2 {
		include = "append"
	}
	var list []object
	for _, f := range files {
		file := object{"path": f.Path, "mode": 0o644, "contents": object{"source": dataURL([]byte(f.Content))}}
		if isVersion2 {
			file["filesystem"] = "root"
		} else {
			file["overwrite"] = true
		}
		list = append(list, file)
	}
	return json.Marshal(object{
		"ignition": object{"version": version, "config": object{include: []object{{"source": dataURL(config)}}}},
		"storage":  object{"files": list},
	})
}

func dataURL(content []byte) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString(content)
}
