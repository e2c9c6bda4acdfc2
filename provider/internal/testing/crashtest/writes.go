package crashtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"
)

// Write is a request that changes something, told by what it does. Controllers
// race, so between runs writes change places, merge and split. Their effects
// stay the same.
type Write struct {
	// Effects read like "physicalhosts:status.state=Available#2", the second time
	// that a host became Available. The most telling comes first.
	Effects []string
	// Report is true if the write only reports, in a status, what a later one may
	// report instead. Any other write is a step that a cycle cannot go without.
	Report bool
}

// request is a write as it was sent.
type request struct {
	// target is a resource or "bmc". object is empty for a BMC or a deletion,
	// where to send the same again is to do it again.
	target, object string
	// fields maps each path in the body to its value.
	fields map[string]string
}

// The values of a field that a patch takes away, and of the field "object" in a new one.
const removed, created = "removed", "created"

var (
	apiPath = regexp.MustCompile(`/namespaces/[^/]+/([^/]+)(?:/([^/]+))?`)
	// word matches a value that is the same in every run, unlike a time, a token
	// or a numbered name.
	word = regexp.MustCompile(`^[A-Za-z-]{1,32}$`)
	// stage matches the fields that say how far a cycle has come.
	stage = regexp.MustCompile(`:status\.(state|phase|inspectionPhase)=`)
	// landmark matches the effects that name a write best.
	landmark = regexp.MustCompile(`:(status\.state|status\.phase|object|spec\.consumerRef\.name)=|:spec\.providerID`)
	// bookkeeping matches what comes along with a change, without being one.
	bookkeeping = regexp.MustCompile(`^metadata\.(resourceVersion|uid|creationTimestamp|managedFields)|\.(lastTransitionTime|namespace)$`)
)

// apiRequest returns false for a read, an event or a lease.
func apiRequest(r *http.Request, body []byte) (request, bool) {
	match := apiPath.FindStringSubmatch(r.URL.Path)
	if r.Method == http.MethodGet || match == nil || match[1] == "events" || match[1] == "leases" {
		return request{}, false
	}
	req := request{target: match[1], object: match[1] + "/" + match[2], fields: map[string]string{}}
	if r.Method == http.MethodDelete {
		req.object, req.fields["object"] = "", "deleted"
		return req, true
	}
	// Kubernetes' own kinds come as protobuf.
	if obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); err == nil {
		body, _ = json.Marshal(obj) // It has just been decoded.
	}
	req.parse(body)
	if r.Method == http.MethodPost {
		req.object += req.fields["metadata.name"]
		req.fields["object"] = created
	}
	return req, true
}

func bmcRequest(body []byte) request {
	req := request{target: "bmc", fields: map[string]string{}}
	req.parse(body)
	return req
}

// parse leaves the fields empty if body is not JSON.
func (r request) parse(body []byte) {
	var document any
	if json.Unmarshal(body, &document) == nil {
		r.flatten("", document)
	}
}

func (r request) flatten(path string, value any) {
	if bookkeeping.MatchString(path) {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			// An annotation goes by its name, without its domain.
			r.flatten(strings.TrimPrefix(path+"."+key[strings.LastIndexByte(key, '/')+1:], "."), item)
		}
	case []any:
		for i, item := range value {
			key := any(i)
			if fields, ok := item.(map[string]any); ok && path == "status.conditions" {
				key = fields["type"]
			}
			r.flatten(fmt.Sprint(path, ".", key), item)
		}
	case nil:
		r.fields[path] = removed
	default:
		r.fields[path] = fmt.Sprint(value)
	}
}

// journal holds the writes that have been applied.
type journal struct {
	writes []Write
	// values holds what was last written to each field of each object. A patch
	// replaces a list whole and an update everything, so not all in them is new.
	values map[string]map[string]string
	counts map[string]int
}

// changes returns the fields to which req gives a new value.
func (j *journal) changes(req request) map[string]string {
	known, changes := j.values[req.object], maps.Clone(req.fields)
	if req.fields["object"] == created {
		return changes
	}
	// A patch that removes the last annotation names only the map that held it.
	for path := range known {
		if parent := path[:max(0, strings.LastIndexByte(path, '.'))]; req.fields[parent] == removed {
			changes[path] = removed
			delete(changes, parent)
		}
	}
	maps.DeleteFunc(changes, func(path, value string) bool {
		old, ok := known[path]
		return ok && old == value
	})
	return changes
}

// describe says what req would do if it were applied next.
func (j *journal) describe(req request) Write {
	var effects []string
	report := true
	changes := j.changes(req)
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		effect := req.target + ":" + path
		if value := changes[path]; word.MatchString(value) {
			effect += "=" + value
		}
		report = report && strings.HasPrefix(path, "status.") && !stage.MatchString(effect)
		effects = append(effects, effect)
	}
	if len(effects) == 0 {
		effects, report = []string{req.target + ":repeated"}, false
	}
	slices.SortStableFunc(effects, func(a, b string) int { return cmp.Compare(j.rank(a), j.rank(b)) })
	for i, effect := range effects {
		effects[i] = fmt.Sprint(effect, "#", j.counts[effect]+1)
	}
	return Write{Effects: effects, Report: report}
}

// rank puts first the effects by which a write is most surely known again.
func (j *journal) rank(effect string) int {
	switch {
	case landmark.MatchString(effect):
		return 0
	case strings.Contains(effect, "="):
		return 1 + 2*j.counts[effect]
	default:
		return 2 + 2*j.counts[effect]
	}
}

func (j *journal) record(req request, write Write) {
	j.writes = append(j.writes, write)
	if req.object != "" {
		values := map[string]string{}
		maps.Copy(values, j.values[req.object])
		maps.Copy(values, j.changes(req))
		j.values[req.object] = values
	}
	for _, effect := range write.Effects {
		name, _, _ := strings.Cut(effect, "#")
		j.counts[name]++
	}
}
