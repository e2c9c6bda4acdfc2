package tilt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// Plan is what the Tiltfile needs to know.
type Plan struct {
	// B7lab is the path of this program, which need not be on PATH.
	B7lab     string   `json:"b7lab"`
	Hosts     []string `json:"hosts"`
	Scenarios []string `json:"scenarios"`
	// Stamp is written whenever code has been generated.
	Stamp string `json:"stamp"`
	// Forwards has Delve's port, in Tilt's notation, if there is to be one.
	Forwards []string `json:"forwards"`
	Warnings []string `json:"warnings"`
}

// Plan describes the lab as it runs, whatever size the settings ask for.
func (l *Loop) Plan(settings Settings) (Plan, error) {
	plan := Plan{B7lab: l.bin.Path(tools.B7lab), Stamp: l.stamp(generatedStamp), Forwards: []string{}, Warnings: []string{}}
	if checkout, err := os.Getwd(); err == nil && string(l.bin) == filepath.Join(checkout, "bin") {
		plan.B7lab = filepath.Join("bin", tools.B7lab) // Tilt prints each command.
	}
	for i := range l.spec.Hosts {
		plan.Hosts = append(plan.Hosts, state.HostName(i))
	}
	for _, s := range scenario.Builtins(l.spec.Clusters > 1) {
		plan.Scenarios = append(plan.Scenarios, s.Name)
	}
	if settings.DelvePort != 0 {
		plan.Forwards = append(plan.Forwards, fmt.Sprintf("127.0.0.1:%d:%d", settings.DelvePort, reload.DelvePort))
	}
	if !slices.Contains([]int{0, len(l.spec.Hosts)}, settings.Lab.Hosts) || !slices.Contains([]int{0, l.spec.Clusters}, settings.Lab.Clusters) {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("The lab has another size than %s asks for. To change it, quit Tilt and run: %s && make tilt",
			SettingsFile, state.Command(l.lab.Name(), "down")))
	}
	return plan, os.MkdirAll(filepath.Dir(plan.Stamp), 0o755)
}
