package hardware

import (
	"cmp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// cpus returns one entry for each package. Threads are of one core when they
// have the same siblings; core IDs alone repeat on the dies of a package.
func (h Host) cpus() []wire.CPU {
	var cpus []wire.CPU
	seenCores := map[string]bool{}
	for _, thread := range h.threads() {
		id := cmp.Or(thread["physical id"], "0")
		i := slices.IndexFunc(cpus, func(cpu wire.CPU) bool { return cpu.ID == id })
		if i < 0 {
			i = len(cpus)
			cpus = append(cpus, wire.CPU{ID: id, Vendor: thread["vendor_id"], Model: thread["model name"]})
			if whole, _, _ := strings.Cut(thread["cpu MHz"], "."); whole != "" {
				cpus[i].Frequency = whole + "MHz"
			}
		}
		cpus[i].Threads++
		number := thread["processor"]
		core := cmp.Or(h.text("sys/devices/system/cpu/cpu"+number+"/topology/thread_siblings_list"), number)
		if !seenCores[core] {
			seenCores[core] = true
			cpus[i].Cores++
		}
	}
	return cpus
}

// threads returns the fields of each paragraph of /proc/cpuinfo.
func (h Host) threads() []map[string]string {
	var threads []map[string]string
	for paragraph := range strings.SplitSeq(h.text("proc/cpuinfo"), "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(paragraph) {
			key, value, _ := strings.Cut(line, ":")
			fields[clean(key)] = clean(value)
		}
		if fields["processor"] != "" {
			threads = append(threads, fields)
		}
	}
	return threads
}
