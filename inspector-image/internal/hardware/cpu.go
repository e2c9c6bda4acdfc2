package hardware

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beskar7-lab/beskar7/api/wire"
)

// cpus returns one entry for each package. The kernel knows nothing about processors that
// are offline, as with maxcpus, so then SMBIOS is used.
func (h Host) cpus() []wire.CPU {
	running := h.runningCPUs()
	present, online := h.text("sys/devices/system/cpu/present"), h.text("sys/devices/system/cpu/online")
	if present == online || len(running) == 0 {
		return running
	}
	if listed := h.listedCPUs(running[0]); len(listed) > 0 {
		return listed
	}
	return running
}

// listedCPUs returns the packages that SMBIOS lists, all of the given model, or
// nothing if it does not know the cores of one.
func (h Host) listedCPUs(model wire.CPU) []wire.CPU {
	const (
		status, socketFilled, stateMask, enabled, idle = 0x18, 0x40, 0x07, 1, 4
		cores, coresEnabled, threads                   = 0x23, 0x24, 0x25
	)
	var cpus []wire.CPU
	for _, processor := range h.structures("4") {
		bits := processor.field(status, 1)
		if state := bits & stateMask; bits&socketFilled == 0 || (state != enabled && state != idle) {
			continue
		}
		// A count too large for one byte is in a wider field.
		count := func(offset int) int32 {
			const wide, firstWide = 0xff, 0x2a
			if n := processor.field(offset, 1); n != wide {
				return int32(n)
			}
			return int32(cmp.Or(processor.field(firstWide+2*(offset-cores), 2), wide))
		}
		if count(cores) == 0 {
			return nil
		}
		cpu := model
		cpu.ID, cpu.Cores = strconv.Itoa(len(cpus)), cmp.Or(count(coresEnabled), count(cores))
		cpu.Threads = cpu.Cores * max(1, count(threads)/count(cores))
		cpus = append(cpus, cpu)
	}
	return cpus
}

// runningCPUs returns the packages that the kernel uses. Threads are of one core
// when they have the same siblings; core IDs alone repeat on the dies of a package.
func (h Host) runningCPUs() []wire.CPU {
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
