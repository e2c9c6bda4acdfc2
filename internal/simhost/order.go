package simhost

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// plan is what an order comes to on one server.
type plan struct {
	// whole has the disks that lose every byte, and metadata those that lose only their tables.
	whole, metadata []wire.Disk
	warnings        []string
}

// plan checks an order against the disks. target is the disk that a machine's run will write.
func (in *inspector) plan(order wire.EraseOrder, target string) (p plan, _ error) {
	if !slices.Contains([]wire.EraseScope{wire.ScopeInstalls, wire.ScopeMetadata, wire.ScopeAll}, order.Scope) {
		return p, fmt.Errorf("this inspector does not know the scope %q; use one of the manager's release", order.Scope)
	}
	var ours []wire.Disk
	outdated := false
	for _, disk := range in.report.Disks {
		content := in.host.Content(disk.Name)
		named := slices.ContainsFunc(order.Installs, func(install wire.Install) bool { return in.names(install, disk) })
		listed := slices.ContainsFunc(order.Installs, func(install wire.Install) bool { return in.holds(content, install) })
		switch {
		case order.AnyInstall && !disk.Shared && (content.Erasing || content.ProviderID == wire.ProviderID(in.params.Namespace, in.params.Host)):
			ours = append(ours, disk)
		case !named:
		case disk.Shared:
			p.warnings = append(p.warnings, disk.Name+" is shared storage, and was not erased")
		case listed || content.looksBlank():
			ours = append(ours, disk)
		case in.params.Mode != "":
			return plan{}, fmt.Errorf("%s holds something other than the install that was to be erased, so nothing was erased; "+
				"set spec.cleaning.mode to Full or Disabled, with a new spec.cleaning.request", disk.Name)
		case disk.Name == target:
			outdated, ours = true, append(ours, disk)
		default:
			outdated, p.warnings = true, append(p.warnings, disk.Name+" holds something other than the install that was to be erased, and was not erased")
		}
	}
	for _, install := range order.Installs {
		if !slices.ContainsFunc(in.report.Disks, func(disk wire.Disk) bool { return in.names(install, disk) }) {
			p.warnings = append(p.warnings, describe(install.Disk)+" is gone, and was not erased")
		}
	}
	p.warnings = slices.Compact(p.warnings)

	local := slices.DeleteFunc(slices.Clone(in.report.Disks), func(disk wire.Disk) bool { return disk.Shared })
	switch {
	case outdated || order.Scope == wire.ScopeInstalls:
		p.whole = ours
	case order.Scope == wire.ScopeAll:
		p.whole = local
	default:
		p.metadata = local
	}
	return p, nil
}

// names reports whether an install was written to a disk. A disk that has no
// identity of its own is known only by what it holds.
func (in *inspector) names(install wire.Install, disk wire.Disk) bool {
	switch was := install.Disk; {
	case was != nil && was.WWN != "":
		return was.WWN == disk.WWN
	case was != nil && was.SerialNumber != "":
		return was.SerialNumber == disk.SerialNumber
	}
	return in.holds(in.host.Content(disk.Name), install)
}

func (in *inspector) holds(content Content, install wire.Install) bool {
	return content.InstallID == install.ID && (install.ID != "" || content.ProviderID == wire.ProviderID(in.params.Namespace, in.params.Host))
}

func describe(disk *wire.Disk) string {
	if disk == nil {
		return "the disk that was written"
	}
	return "the disk " + cmp.Or(disk.ID(), disk.Name)
}
