package release

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/dist/bundle"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

const modulesIntro = `
The Go modules in the programs
==============================

Each program is followed by the modules that its build information names.
`

const prebuiltNotice = `    It came prebuilt, without its modules' source, so their licences are not here.
    They are in the directory LICENSES of Kubernetes' source for this version.
`

const licencesIntro = `
The licences of the Go modules
==============================

Each text stands once, below the files that hold it.
`

// goRuntime stands for the runtime and the standard library, which are in every program.
const goRuntime = "Go"

// moduleNotices lists the Go modules in each of the lab's programs, and quotes the licences
// of those that were compiled here.
func moduleNotices(ctx context.Context, all bundle.Bundle) ([]byte, error) {
	text, compiled := []byte(modulesIntro), map[string]bool{}
	for _, name := range slices.Sorted(slices.Values(tools.Required())) {
		if path.Ext(name) != "" || name == tools.SushyPython {
			continue
		}
		text = fmt.Appendf(text, "\n%s\n", name)
		prebuilt := slices.Contains(tools.OfKubernetes(), name)
		if prebuilt {
			text = append(text, prebuiltNotice...)
		}
		info, err := buildinfo.ReadFile(all[name].Source)
		if err != nil {
			text = append(text, "    Its build information cannot be read, so its modules cannot be listed.\n"...)
			continue
		}
		text = fmt.Appendf(text, "    %s %s\n", goRuntime, info.GoVersion)
		for _, module := range modulesOf(info) {
			text = fmt.Appendf(text, "    %s\n", module)
			if !prebuilt {
				compiled[module] = true
			}
		}
	}
	sources, err := findSources(ctx, slices.Sorted(maps.Keys(compiled)))
	if err != nil {
		return nil, err
	}
	licences, err := quoteLicences(sources)
	return slices.Concat(text, []byte(licencesIntro), licences), err
}

// modulesOf returns a program's modules as path@version, without those of its own source tree.
func modulesOf(info *debug.BuildInfo) (modules []string) {
	if info.Main.Sum != "" {
		modules = append(modules, info.Main.Path+"@"+info.Main.Version)
	}
	for _, dep := range info.Deps {
		if dep = cmp.Or(dep.Replace, dep); strings.HasPrefix(dep.Version, "v") {
			modules = append(modules, dep.Path+"@"+dep.Version)
		}
	}
	return modules
}

var upperCase = regexp.MustCompile(`[A-Z]`)

// findSources returns the directory of each module, and of Go. It downloads what the
// module cache has lost since the programs were built.
func findSources(ctx context.Context, modules []string) (map[string]string, error) {
	var env struct{ GOROOT, GOMODCACHE string }
	out, err := runGo(ctx, "", "env", "-json", "GOROOT", "GOMODCACHE")
	if err = errors.Join(err, json.Unmarshal(out, &env)); err != nil {
		return nil, err
	}
	sources := map[string]string{goRuntime: env.GOROOT}
	var missing []string
	for _, module := range modules {
		escaped := upperCase.ReplaceAllStringFunc(module, func(letter string) string { return "!" + strings.ToLower(letter) })
		sources[module] = filepath.Join(env.GOMODCACHE, escaped)
		if _, err := os.Stat(sources[module]); err != nil {
			missing = append(missing, module)
		}
	}
	if len(missing) > 0 {
		// In the checkout, this could change go.sum.
		if _, err := runGo(ctx, "/", append([]string{"mod", "download"}, missing...)...); err != nil {
			return nil, fmt.Errorf("cannot get Go modules for their licences; check the network and GOPROXY: %w", err)
		}
	}
	return sources, nil
}

func runGo(ctx context.Context, dir string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return out, nil
}

// licenceFile matches LICENSE, LICENSE.md, LICENSE-MIT, MIT-LICENSE.txt, LICENSE.libyaml and the like.
var licenceFile = regexp.MustCompile(`^(\w+-)?((UN)?LICEN[CS]E|COPYING|COPYRIGHT|NOTICE|PATENTS)\b|^(?i:licen[cs]e|notice)(\.md|\.txt)?$`)

// quoteLicences quotes the licence files in each directory. Those below its top are for
// code that a module has copied from others.
func quoteLicences(sources map[string]string) (text []byte, err error) {
	var texts []string
	holders := map[string][]string{}
	for _, module := range slices.Sorted(maps.Keys(sources)) {
		files, found := os.DirFS(sources[module]), false
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			// What Go has below its top is mostly its own tools.
			case entry.IsDir() && (entry.Name() == "testdata" || module == goRuntime && name != "."):
				return fs.SkipDir
			case entry.IsDir() || !licenceFile.MatchString(entry.Name()) || path.Ext(name) == ".go":
				return nil
			}
			content, err := fs.ReadFile(files, name)
			licence := strings.TrimRight(string(content), " \t\r\n")
			if holders[licence] == nil {
				texts = append(texts, licence)
			}
			holders[licence], found = append(holders[licence], module+": "+name), true
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the licence of %s in %s: %w", module, sources[module], err)
		}
		if !found {
			text = fmt.Appendf(text, "\n%s came with no licence file.\n", module)
		}
	}
	rule := strings.Repeat("-", 80)
	for _, licence := range texts {
		text = fmt.Appendf(text, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(holders[licence], "\n"), licence)
	}
	return text, nil
}
