package labfile

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/beskar7-lab/beskar7/internal/recording"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

// maxRecordings bounds the time to check them, and the lab's memory.
const maxRecordings = 32

// recordings checks each recording once, however many hosts name it.
type recordings struct {
	dir     string
	checked map[string]error
}

// of returns the absolute path of the recording under a host's key bmc, or "".
func (r recordings) of(bmc yamlfile.Node) string {
	if isWord(bmc) {
		bmc.Errorf("bmc cannot be %.60q alone; write it like {recording: idrac.json}", bmc.Raw())
		return ""
	}
	if !bmc.Present() {
		return ""
	}
	node := bmc.Map("recording").Need("recording")
	name := node.Word()
	if name == "" {
		return ""
	}
	absolute, err := resolve(name, r.dir)
	if _, known := r.checked[absolute]; err == nil && !known {
		if len(r.checked) == maxRecordings {
			node.Errorf("a lab can have at most %d different recordings; remove this one", maxRecordings)
			return ""
		}
		r.checked[absolute] = checkRecording(absolute)
	}
	if err = cmp.Or(err, r.checked[absolute]); err != nil {
		node.Errorf("cannot use %.200q: %v", cmp.Or(absolute, name), err)
		return ""
	}
	return absolute
}

func checkRecording(path string) error {
	loaded, err := recording.Load(path)
	if missing, ok := errors.AsType[*fs.PathError](err); ok && missing.Path == path {
		return unreadable(missing)
	}
	if err == nil {
		_, err = recording.NewReplay(loaded)
	}
	return err
}

// sims reads a number of simulated hosts, or a list of them. It returns their recordings by their index.
func sims(node yamlfile.Node, r recordings) (total int, byIndex map[int]string) {
	if !node.IsList() {
		setInt(&total, node, 0, network.MaxSim)
		return total, nil
	}
	for _, item := range node.List("a simulated host") {
		if item.IsNull() {
			item.Errorf("this item is empty; remove it, or write {} for a default host")
		}
		m, count := item.Map("count", "bmc"), 1
		setInt(&count, m.Get("count"), 1, network.MaxSim)
		if total+count > network.MaxSim {
			item.Errorf("this makes %d simulated hosts; a lab has room for %d", total+count, network.MaxSim)
			break
		}
		if path := r.of(m.Get("bmc")); path != "" {
			if byIndex == nil {
				byIndex = map[int]string{}
			}
			for i := range count {
				byIndex[total+i] = path
			}
		}
		total += count
	}
	return total, byIndex
}
