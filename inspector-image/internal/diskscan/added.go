package diskscan

import (
	"io"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/inspector-image/internal/cidata"
	"github.com/beskar7-lab/beskar7/inspector-image/internal/partition"
)

const biosBootPartition = "21686148-6449-6e6f-744e-656564454649"

// added returns the partitions that are not known to have come with the install.
func (d *Contents) added(disk io.ReaderAt, table partition.Table, partitions []partition.Extent) []partition.Extent {
	fingerprints := cidata.Fingerprints(io.NewSectionReader(disk, d.Bootstrap.Start, d.Bootstrap.Size))
	return slices.DeleteFunc(partitions, func(p partition.Extent) bool {
		switch {
		case p == d.Bootstrap:
			return true
		case fingerprints != nil:
			return slices.Contains(fingerprints, table.Fingerprint(p))
		case d.volumeIn(d.Bootstrap).IsOEM():
			return d.cameWithKairos(table, p)
		}
		return d.cameBeforeCIData(table, p)
	})
}

// cameWithKairos includes the partitions that Kairos makes at its first boot.
func (d *Contents) cameWithKairos(table partition.Table, p partition.Extent) bool {
	i := table.Index(p)
	return strings.HasPrefix(d.volumeIn(p).Label, "COS_") ||
		i >= 0 && (table.Entries[i].Type == biosBootPartition || i < table.Index(d.Bootstrap) && p.Start < d.Bootstrap.Start)
}

// cameBeforeCIData is for an install that has no fingerprints. Its cidata took the first
// free entry and the end of the disk. Cloud images also have higher entries, such as 14
// and 15, for partitions that lie before their first.
func (d *Contents) cameBeforeCIData(table partition.Table, p partition.Extent) bool {
	switch i, last := table.Index(p), table.Index(d.Bootstrap); {
	case i < 0:
		return d.volumeIn(p).Kind == "swap"
	case i < last:
		return p.Start < d.Bootstrap.Start
	default:
		return last > 0 && p.Start < table.Entries[0].Start
	}
}

func (d *Contents) volumeIn(p partition.Extent) Volume {
	if i := slices.IndexFunc(d.Volumes, func(v Volume) bool { return v.Extent == p }); i >= 0 {
		return d.Volumes[i]
	}
	return Volume{}
}
