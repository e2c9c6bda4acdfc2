package scenario

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/step"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/output/suggest"
)

// The rehearsals make a cluster, and so need more hosts than a default lab has.
//
//go:embed builtin/*.yaml rehearsals/*.yaml
var builtin embed.FS

// Load returns a built-in scenario, or else reads a file. A name with a slash or
// a YAML extension is always a file. Steps may name only these hosts; nil allows any.
func Load(nameOrPath string, hosts []string) (Scenario, error) {
	if move := MoveRehearsal(); nameOrPath == move.Name {
		return move, nil
	}
	extension := strings.ToLower(filepath.Ext(nameOrPath))
	isPath := strings.Contains(nameOrPath, "/") || extension == ".yaml" || extension == ".yml"
	var notBuiltin error
	if !isPath {
		var text []byte
		if text, notBuiltin = BuiltinText(nameOrPath); notBuiltin == nil {
			return parse(text, nameOrPath, &step.Parser{Hosts: hosts, ReadFile: yamlfile.Read})
		}
	}
	data, err := yamlfile.Read(nameOrPath)
	if !isPath && errors.Is(err, fs.ErrNotExist) {
		return Scenario{}, notBuiltin
	} else if err != nil {
		return Scenario{}, err
	}
	dir, err := filepath.Abs(filepath.Dir(nameOrPath))
	if err != nil {
		return Scenario{}, err
	}
	// What comes from standard input or a shell's <(...) has no directory.
	if slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, dir) {
		dir = ""
	}
	return parse(data, nameOrPath, &step.Parser{Hosts: hosts, ReadFile: yamlfile.Read, Dir: dir})
}

// Builtins returns the built-in scenarios that are files, sorted by name, and then move if asked.
func Builtins(withMove bool) []Scenario {
	scenarios := loadAll("builtin")
	if withMove {
		scenarios = append(scenarios, MoveRehearsal())
	}
	return scenarios
}

// Rehearsals returns the built-in scenarios that Builtins leaves out, because each makes a cluster.
func Rehearsals() []Scenario { return loadAll("rehearsals") }

func loadAll(dir string) (scenarios []Scenario) {
	for _, name := range namesIn(dir) {
		scenario, _ := Load(name, nil) // The tests load them all.
		scenarios = append(scenarios, scenario)
	}
	return scenarios
}

// BuiltinText returns the file of a built-in scenario.
func BuiltinText(name string) ([]byte, error) {
	var names []string
	for _, dir := range []string{"builtin", "rehearsals"} {
		if names = append(names, namesIn(dir)...); slices.Contains(names, name) {
			return builtin.ReadFile(dir + "/" + name + ".yaml")
		}
	}
	move := MoveRehearsal().Name
	if name == move {
		return nil, errors.New("move is no file; it shows its commands as it runs, and docs/operate/move.md has them all")
	}
	nearest, near := suggest.Nearest(name, append(names, move))
	name = yamlfile.Excerpt(name)
	if near {
		return nil, fmt.Errorf("unknown scenario %q; did you mean %q? See them all with: b7lab run --list", name, nearest)
	}
	return nil, fmt.Errorf("unknown scenario %q; the nearest is %q. See them all with: b7lab run --list", name, nearest)
}

func namesIn(dir string) []string {
	// The directory is there, or the package would not compile.
	entries, _ := builtin.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	slices.Sort(names)
	return names
}
