package main

// row is a figure, and the most that it should be.
type row struct {
	measure      string
	value, limit float64
	format       string
}

const (
	seconds   = "%.1f s"
	times     = "%.2f times"
	megabytes = "%.0f MB"
)

func rows(r results) []row {
	large := func(unit string) float64 { return r.mean("Fleet/large", unit) }
	fleet := func(run, unit string) float64 { return r.mean("Fleet/"+run, unit) }
	write := func(kind, unit string) float64 { return r.mean("ImageWrite/"+kind, unit) }
	sparse := func(kind string) float64 {
		return r.mean("SparseImage/"+kind, "writer-s") / r.mean("SparseImage/"+kind, "qemu-img-s")
	}
	return []row{
		{"One host to Provisioned", r.mean("OneHost", "provision-s"), 0.5, "%.2f s"},
		{"1,000 hosts to Available", large("enroll-s"), 20, seconds},
		{"1,000 machines to Provisioned", large("provision-s"), 100, seconds},
		{"  against a replay of their writes", large("provision-s") / fleet("replay", "provision-s"), 1.3, times},
		{"  with 10% of BMCs hung, for each healthy host", fleet("hung", "ms/host") / large("ms/host"), 1.2, times},
		{"Writes for one provisioning, with events", large("writes/host") + large("events/host"), 30, "%.1f"},
		{"Reads for one provisioning", large("reads/host"), 20, "%.1f"},
		{"1,000 releases, against their provisioning", large("release-s") / large("provision-s"), 1, times},
		{"1,000 to 5,000 hosts: time", fleet("huge", "provision-s") / large("provision-s"), 5.5, times},
		{"The manager's memory at 5,000 hosts", fleet("huge", "manager-MB"), 400, megabytes},
		{"A new leader of 5,000: a new machine", fleet("huge", "takeover-s"), 10, seconds},
		{"  its other writes", fleet("huge", "other-writes"), 0, "%.0f"},
		{"100 to 1,000 hosts: time", large("provision-s") / fleet("small", "provision-s"), 12, times},
		{"  the manager's CPU", large("manager-cpu-s") / fleet("small", "manager-cpu-s"), 12, times},
		{"The manager's memory at 1,000 hosts", large("manager-MB"), 200, megabytes},
		{"  with 5,000 other Secrets and ConfigMaps each", fleet("cluttered", "manager-MB") / large("manager-MB"), 1.1, times},
		{"  with 200 hosts reading their media at once", r.mean("VirtualMedia", "manager-MB"), 537, megabytes}, // Its limit, 512 MiB.
		{"A settled fleet: writes", large("settled-writes"), 0, "%.0f"},
		{"  the manager's share of a core", large("settled-cpu-%"), 2, "%.1f%%"},
		{"Enrolling 1,000 rows, against kubectl apply", r.mean("Sheet", "enroll-s") / r.mean("Sheet", "apply-s"), 1.5, times},
		{"Writing 2 GB, raw: time against a pipeline", write("raw", "writer-s") / write("raw", "pipeline-s"), 1, times},
		{"  memory", write("raw", "writer-MB"), 64, megabytes},
		{"Writing 2 GB, zstd: time against a pipeline", write("zstd", "writer-s") / write("zstd", "pipeline-s"), 1, times},
		{"  memory", write("zstd", "writer-MB"), 64, megabytes},
		{"Writing a sparse 8 GiB, qcow2: time against qemu-img", sparse("qcow2"), 0.7, times},
		{"  the same from zstd", sparse("zstd"), 0.7, times},
		{"Writing zeroes: time against dd", r.mean("ZeroFill", "eraser-s") / r.mean("ZeroFill", "dd-s"), 1.11, times}, // 0.9 of its speed.
		{"b7lab up, against a bare kind cluster", r.mean("Up", "up-s") / r.mean("Up", "kind-s"), 3, times},
		{"A VM, from its release to Available", r.mean("Release", "release-s"), 30, seconds},
		{"A save under Tilt, beyond go build", r.mean("SaveToReconcile", "extra-sec/op"), 3, seconds},
	}
}
