package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Replay answers with a recording's documents, paths and allowed values, in front of
// a server's own, standard BMC. That BMC checks the password, has the power, the boot
// override, the media and the identity, and carries out the writes.
type Replay struct {
	recording *Recording
	// system is the recorded one that stands for the server. The paths below are its own.
	system, settings, reset, secureBoot, nicList string
	nics                                         []string
	systems                                      int
	// slots are the virtual media that take a CD.
	slots []string

	mu sync.Mutex
	// serverSystem is the system's path on the server's BMC, once it is known.
	serverSystem string
	// target is the last boot target as it was written, and loaded the slot last inserted into.
	target, loaded string
}

// NewReplay picks the system that the recording was made for, or else the first with a boot override.
func NewReplay(recording *Recording) (*Replay, error) {
	p, all := &Replay{recording: recording}, recording.Resources
	systems := p.members(cmp.Or(linkAt(all[rootPath], "Systems"), rootPath+"/Systems"))
	if all[rootPath] == nil || len(systems) == 0 {
		return nil, errors.New("it has no service root that leads to a ComputerSystem; record the BMC again")
	}
	p.systems = len(membersOf(all[cmp.Or(linkAt(all[rootPath], "Systems"), rootPath+"/Systems")]))
	if all[recording.System] != nil {
		systems = []string{recording.System}
	}
	found := slices.IndexFunc(systems, func(path string) bool {
		return hasOverride(all[path]) || hasOverride(all[linkAt(all[path], "@Redfish.Settings", "SettingsObject")])
	})
	if found < 0 {
		return nil, fmt.Errorf("%.100s has no boot override, so the provider could not boot it; use another BMC's recording", systems[0])
	}
	p.system = systems[found]
	system := all[p.system]
	p.settings, p.secureBoot = linkAt(system, "@Redfish.Settings", "SettingsObject"), linkAt(system, "SecureBoot")
	p.reset = cmp.Or(linkAt(system, "Actions", resetAction, "target"), p.system+"/Actions/ComputerSystem.Reset")
	p.nicList = cmp.Or(linkAt(system, "EthernetInterfaces"), linkAt(system, "Links", "EthernetInterfaces"))
	p.nics = p.members(p.nicList)
	for _, owner := range slices.Concat([]any{p.system}, managersOf(system, all[rootPath+"/Managers"])) {
		for _, slot := range p.members(linkAt(all[linkAt(owner)], "VirtualMedia")) {
			if takesCD(all[slot]) {
				p.slots = append(p.slots, slot)
			}
		}
	}
	return p, nil
}

// managersOf takes a system that names no manager to have all.
func managersOf(system, all object) []any {
	if named := listAt(system, "Links", "ManagedBy"); len(named) > 0 {
		return named
	}
	return membersOf(all)
}

func hasOverride(system object) bool {
	boot, _ := system["Boot"].(object)
	for property := range boot {
		if strings.HasPrefix(property, bootTarget) || strings.HasPrefix(property, bootEnabled) {
			return true
		}
	}
	return false
}

// members returns those of a collection that the recording has.
func (p *Replay) members(collection string) (paths []string) {
	for _, member := range membersOf(p.recording.Resources[collection]) {
		if path := linkAt(member); p.recording.Resources[path] != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// AddressPath returns what the BMC's address must end in: the system's path if it has several, or else "".
func (p *Replay) AddressPath() string {
	if p.systems > 1 {
		return p.system
	}
	return ""
}

// NICs returns how many of the server's interfaces the BMC can list.
func (p *Replay) NICs() int { return len(p.nics) }

// Handler serves the recording. bmc takes requests that have a path and no host. If it
// does not answer, the client's connection is closed, as by a BMC that has died.
func (p *Replay) Handler(bmc http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		document, err := (&call{Replay: p, bmc: bmc, request: r}).answer(pathOf(r.URL.Path))
		w.Header().Set("Content-Type", "application/json")
		failure, refused := errors.AsType[*refusal](err)
		switch {
		case refused:
			w.WriteHeader(failure.status)
			document = object{"error": object{"code": "Base.1.0." + failure.messageID, "message": failure.message}}
		case err != nil:
			panic(http.ErrAbortHandler)
		case document == nil:
			w.WriteHeader(http.StatusNoContent)
			return
		}
		_ = json.NewEncoder(w).Encode(document) // It fails only when the client has gone.
	})
}

// refusal is an error response.
type refusal struct {
	status             int
	messageID, message string
}

func (r *refusal) Error() string { return r.message }

// call is one request to a Replay.
type call struct {
	*Replay
	bmc     http.RoundTripper
	request *http.Request
	// server is the system as the server's BMC has just shown it.
	server object
}

// answer returns no document for a write.
func (c *call) answer(path string) (document object, err error) {
	isRead := c.request.Method == http.MethodGet
	// Even a static document is served only while the server's BMC lives, and takes the login.
	if path == rootPath && isRead {
		_, err = c.get(rootPath + "/")
	} else {
		err = c.readServer()
	}
	switch {
	case err != nil:
		return nil, err
	case !isRead:
		return nil, c.write(path)
	case c.recording.Resources[path] == nil:
		return nil, &refusal{cmp.Or(c.recording.Failures[path], http.StatusNotFound), "GeneralError", "The recording does not have this resource."}
	}
	document, _ = relative(c.recording.Resources[path]).(object)
	return document, c.overlay(path, document)
}

// relative copies a value, and cuts the recorded BMC's own address off its links.
func relative(value any) any {
	switch value := value.(type) {
	case object:
		copied := object{}
		for name, child := range value {
			copied[name] = relative(child)
		}
		return copied
	case []any:
		copied := []any{}
		for _, item := range value {
			copied = append(copied, relative(item))
		}
		return copied
	case string:
		if strings.HasPrefix(value, "http") {
			return cmp.Or(pathOf(value), value)
		}
	}
	return value
}
