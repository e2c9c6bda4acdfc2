package runner

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/lab/internal/control/journal"
	"github.com/beskar7-lab/beskar7/lab/internal/daemon/invariant"
	"github.com/beskar7-lab/beskar7/vms/tiny"
)

// gotBootstrap ends the line in which the inspector says so.
const gotBootstrap = "got the bootstrap data"

// evidence is what the lab's history says of a host.
type evidence struct {
	// These cover the scenario so far.
	boots, inspections, downloads int
	resumed, bootstrapServed      bool
	// These cover the present boot, which may have begun before it.
	netbooted bool
	console   []string
}

func (p *play) evidence(history []journal.Event, host string) (e evidence) {
	for i, event := range history {
		if event.Host != host {
			continue
		}
		switch event.Kind {
		case journal.Power:
			e.netbooted, e.console = false, nil
		case journal.Netboot:
			e.netbooted = true
		case journal.Console:
			e.console = append(e.console, event.Text)
		}
		switch {
		case i < p.first:
		case event.Kind == journal.Power && event.Value != journal.Off:
			e.boots++
		case invariant.StartsInspector(event):
			e.inspections++
		case event.Kind == journal.Download && (event.Value == journal.Started || event.Value == journal.Resumed):
			e.downloads++
			e.resumed = e.resumed || event.Value == journal.Resumed
		case event.Kind == journal.Console && strings.HasPrefix(event.Text, invariant.InspectorPrefix) && strings.HasSuffix(event.Text, gotBootstrap):
			e.bootstrapServed = true
		}
	}
	return e
}

// runningOS names the machine whose tiny OS is up on a host.
func (p *play) runningOS(e evidence, host string) string {
	if !slices.Contains(e.console, tiny.ReadyLine) {
		return "(none is up)"
	}
	if !slices.Contains(e.console, tiny.ProviderIDPrefix+wire.ProviderID(metav1.NamespaceDefault, host)) {
		return "(one with another host's provider ID)"
	}
	for name, machine := range p.machines {
		if slices.Contains(e.console, tiny.UserDataPrefix+machine.marker) {
			return name
		}
	}
	return "(one with other user-data)"
}
