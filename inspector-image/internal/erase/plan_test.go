package erase_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/diskscan"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/erase"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/hardware"
)

const owner = "b7://ns/h"

type (
	disks    = []hardware.Disk
	installs = []wire.Install
)

func TestPlan(t *testing.T) {
	var (
		blank      = diskscan.Contents{Readable: true, Blank: true}
		data       = diskscan.Contents{Readable: true, Table: "GPT"}
		unreadable = diskscan.Contents{}
		clustered  = diskscan.Contents{Readable: true, Volumes: []diskscan.Volume{{Kind: "GFS2"}}}
	)
	install := func(name string) diskscan.Contents {
		return diskscan.Contents{Readable: true, Table: "GPT", Owner: owner, Install: name}
	}
	unfinished := func(name string) diskscan.Contents {
		return diskscan.Contents{Readable: true, Blank: true, Unfinished: true, Install: name}
	}
	disk := func(name, serial string, content diskscan.Contents) hardware.Disk {
		return hardware.Disk{Name: name, Serial: serial, Content: content}
	}
	// sda holds content, and sdb someone's data.
	holding := func(content diskscan.Contents) disks { return disks{disk("sda", "A", content), disk("sdb", "B", data)} }
	nameless := func(content diskscan.Contents) disks { return disks{disk("sda", "", content), disk("sdb", "", data)} }
	onA, onSDA := installs{{ID: "1", Disk: &wire.Disk{Name: "sdb", SerialNumber: "A"}}}, installs{{ID: "1", Disk: &wire.Disk{Name: "/dev/sda"}}}
	unwritten := installs{{ID: "1", Disk: &wire.Disk{SerialNumber: "A", Contents: data.String()}}}
	readOnly := hardware.Disk{Name: "sdc", Unusable: "read-only"}
	others := disks{
		{Name: "sdd", Fabric: "iSCSI"},
		disk("sde", "", clustered),
		{Name: "sdf", Media: true, Unusable: "read-only"},
		{Name: "loop0", Unusable: "no physical disk"},
		{Name: "mmcblk0boot0", Unusable: "read-only"},
	}

	for name, c := range map[string]struct {
		scope      wire.EraseScope
		installs   installs
		disks      disks
		anyInstall bool
		// target makes it a machine's run.
		target               string
		erases, warns, fails string
	}{
		"the install":                  {installs: onA, disks: holding(install("1")), erases: "sda"},
		"an unfinished erase of it":    {installs: onA, disks: holding(unfinished("1")), erases: "sda"},
		"a blank disk":                 {installs: onA, disks: holding(blank), erases: "sda"},
		"one of several installs":      {installs: append(installs{{ID: "0", Disk: onA[0].Disk}}, onA...), disks: holding(install("0")), erases: "sda"},
		"an install with no ID":        {installs: installs{{Disk: onA[0].Disk}}, disks: holding(install(owner)), erases: "sda"},
		"no ID, but the disk has one":  {installs: installs{{Disk: onA[0].Disk}}, disks: holding(install("2")), fails: "sda (0.0 GB) is not as the manager left it"},
		"no ID, and another host's OS": {installs: installs{{Disk: onA[0].Disk}}, disks: holding(install("b7://ns/other")), fails: "another install"},
		"a newer install":              {installs: onA, disks: holding(install("2")), fails: "spec.cleaning.mode to Full"},
		"a newer one, half written":    {installs: onA, disks: holding(unfinished("2")), fails: "another install"},
		"someone's data":               {installs: onA, disks: holding(data), fails: "other data (GPT)"},
		"a disk that cannot be read":   {installs: onA, disks: holding(unreadable), fails: "cannot be read"},
		"a disk that is gone":          {installs: onA, disks: disks{disk("sdb", "B", blank)}, warns: "disk A was not erased: it is gone"},
		"a copy on another disk":       {installs: onA, disks: disks{disk("sda", "A", blank), disk("sdb", "B", install("1"))}, erases: "sda"},
		"a clustered file system":      {installs: onA, disks: holding(clustered), warns: "sda was not erased: it is shared storage (GFS2)"},
		"a volume of a SAN":            {installs: onA, disks: disks{{Name: "sda", Serial: "A", Fabric: "iSCSI", Content: install("1")}}, warns: "shared storage"},
		"a read-only install":          {installs: onA, disks: disks{{Name: "sda", Serial: "A", Unusable: "read-only", Content: install("1")}}, fails: "sda is read-only"},
		"the WWN before the serial number": {
			installs: installs{{ID: "1", Disk: &wire.Disk{WWN: "0x2", SerialNumber: "A"}}}, erases: "sdb",
			disks: disks{{Name: "sda", WWN: "0x1", Serial: "A", Content: blank}, {Name: "sdb", WWN: "0x2", Serial: "A", Content: blank}},
		},
		"a serial number of two disks": {installs: onA, disks: disks{disk("sda", "A", blank), disk("sdb", "A", install("1"))}, erases: "sdb"},
		"neither of which holds it":    {installs: onA, disks: disks{disk("sda", "A", blank), disk("sdb", "A", data)}, warns: "the OS that was on A was not erased"},

		"a run that failed before it wrote": {installs: unwritten, disks: holding(data), warns: "did not get to write it"},
		"and a wide scope after it":         {scope: wire.ScopeAll, installs: unwritten, disks: holding(data), erases: "sda sdb"},
		"a run that failed after it wrote":  {installs: unwritten, disks: holding(unfinished("1")), erases: "sda"},
		"any install of this host":          {anyInstall: true, disks: holding(install("2")), erases: "sda"},
		"and its unfinished erase":          {anyInstall: true, disks: holding(unfinished("2")), erases: "sda"},
		"but no other host's":               {anyInstall: true, disks: holding(diskscan.Contents{Readable: true, Owner: "b7://ns/other", Install: "2"})},

		"by the mark, under another name": {installs: onSDA, disks: disks{disk("sda", "", data), disk("sdb", "", install("1"))}, erases: "sdb"},
		"by the mark, with no disk named": {installs: installs{{}}, disks: holding(install(owner)), erases: "sda"},
		"by the mark, one of several":     {installs: append(installs{{ID: "0", Disk: onSDA[0].Disk}}, onSDA...), disks: nameless(install("1")), erases: "sda"},
		"never by the name":               {installs: onSDA, disks: nameless(blank), warns: "the OS that was on /dev/sda was not erased"},
		"no mark, and a newer install":    {scope: wire.ScopeAll, installs: installs{{ID: "1"}}, disks: nameless(install("2")), fails: "another install"},
		"no mark, and a dead disk":        {installs: onSDA, disks: nameless(unreadable), fails: "cannot be read"},

		"all local disks":           {scope: wire.ScopeAll, installs: onA, disks: append(holding(install("1")), others...), erases: "sda sdb"},
		"a request is not checked":  {scope: wire.ScopeAll, disks: holding(install("2")), erases: "sda sdb"},
		"a release is":              {scope: wire.ScopeMetadata, installs: onA, disks: holding(install("2")), fails: "nothing was erased"},
		"all, and one is read-only": {scope: wire.ScopeAll, disks: append(holding(data), readOnly), fails: "sdc is read-only"},
		"metadata skips that one":   {scope: wire.ScopeMetadata, disks: append(holding(data), readOnly), erases: "sda sdb", warns: "sdc was not erased"},
		"no local disk":             {scope: wire.ScopeMetadata, disks: others, fails: "no local disk to erase"},
		"a scope of a later day":    {scope: "shred", disks: holding(data), fails: `does not know the scope "shred"`},

		"a machine's run skips a newer install": {installs: onA, disks: holding(install("2")), target: "sdb", warns: "sda was not erased"},
		"unless it is on the target":            {installs: onA, disks: holding(install("2")), target: "sda", erases: "sda"},
		"and then applies no wide scope": {
			scope: wire.ScopeMetadata, installs: onA, disks: holding(data), target: "sda", erases: "sda", warns: "the other disks were not erased",
		},
	} {
		t.Run(name, func(t *testing.T) {
			order := erase.Order{EraseOrder: wire.EraseOrder{Scope: cmp.Or(c.scope, wire.ScopeInstalls), Installs: c.installs, AnyInstall: c.anyInstall}, Owner: owner}
			if c.target != "" {
				order.Target = &hardware.Disk{Name: c.target}
			}
			plan, err := order.Plan(c.disks)
			if c.fails == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.fails)
			}
			var names []string
			for _, disk := range plan.Disks {
				names = append(names, disk.Name)
			}
			assert.Equal(t, c.erases, strings.Join(names, " "))
			assert.Equal(t, c.warns == "", len(plan.Warnings) == 0, plan.Warnings)
			assert.Contains(t, strings.Join(plan.Warnings, "; "), c.warns)
			assert.Equal(t, c.scope == wire.ScopeMetadata && c.target == "" && err == nil, plan.MetadataOnly)
		})
	}
}
