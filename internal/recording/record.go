package recording

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
)

const (
	// maxReads bounds the resources and pages of one recording.
	maxReads = 300
	// maxItems bounds each collection and each list.
	maxItems = 64
	// maxDepth is how deep in a document a property is kept.
	maxDepth = 8
	// maxRead bounds the bytes that are held before they are filtered.
	maxRead = 16 << 20
)

// Source is the BMC to record.
type Source struct {
	// Get returns a resource as JSON, or a status other than 200. An error ends the recording.
	Get func(uri string) (body []byte, status int, err error)
	// System is the path of the one system that matters, or empty for all.
	System string
	// Names are the BMC's address and names, which its documents need not mark as such.
	Names []string
	// IsSecret reports whether text repeats a credential.
	IsSecret func(text string) bool
}

// Record reads the resources that the provider uses, and anonymizes them.
func Record(source Source) (*Recording, error) {
	w := &walk{source: source, raw: &Recording{System: pathOf(source.System), Resources: map[string]object{}, Failures: map[string]int{}}}
	// Systems come first, here and in visit, so that no limit leaves them out.
	for _, uri := range []string{source.System, rootPath} {
		if err := w.visit(uri); err != nil {
			return nil, err
		}
	}
	if len(membersOf(w.raw.Resources[linkAt(w.raw.Resources[rootPath], "Systems")])) == 0 && w.raw.System == "" {
		return nil, errors.New("the BMC lists no ComputerSystem; check the address and the rights of the account")
	}
	return anonymize(w.raw, source), nil
}

type walk struct {
	source      Source
	raw         *Recording
	reads, size int
}

func (w *walk) visit(uri string) error {
	path := pathOf(uri)
	if path == "" || w.raw.Resources[path] != nil || w.raw.Failures[path] != 0 {
		return nil
	}
	document, status, err := w.get(uri)
	if document == nil {
		if status != 0 {
			w.raw.Failures[path] = status
		}
		return err
	}
	w.raw.Resources[path] = document
	if err := w.joinPages(document); err != nil {
		return err
	}
	if w.raw.System != "" && path != w.raw.System && document["PowerState"] != nil && document["ManagerType"] == nil {
		return nil // Another system is listed, but what is below it does not matter.
	}
	for _, next := range append([]string{uriOf(document["Systems"])}, linksIn(document, "", 0)...) {
		if err := w.visit(next); err != nil {
			return err
		}
	}
	return nil
}

// get returns neither a document nor a status once a limit is reached.
func (w *walk) get(uri string) (document object, status int, err error) {
	if w.reads++; uri != rootPath && (w.reads > maxReads || w.size > maxRead) {
		w.raw.Incomplete = true
		return nil, 0, nil
	}
	body, status, err := w.source.Get(uri)
	if err != nil || status != http.StatusOK {
		return nil, status, err
	}
	w.size += len(body)
	if json.Unmarshal(body, &document) != nil || document == nil {
		return nil, http.StatusInternalServerError, nil
	}
	return document, status, nil
}

// joinPages puts all members of a collection under Members.
func (w *walk) joinPages(collection object) error {
	var members []any
	for page, first := collection, true; page != nil; first = false {
		before := len(members)
		for _, member := range membersOf(page) {
			switch {
			case slices.ContainsFunc(members, func(known any) bool { return uriOf(known) == uriOf(member) }):
			case len(members) == maxItems:
				w.raw.Incomplete = true
			default:
				members = append(members, object{"@odata.id": uriOf(member)})
			}
		}
		next := uriOf(page["Members@odata.nextLink"])
		if next == "" || !first && len(members) == before {
			break
		}
		var err error
		if page, _, err = w.get(next); err != nil {
			return err
		}
	}
	if members != nil {
		collection["Members"] = members
	}
	return nil
}

// linksIn returns the links that a recording follows.
func linksIn(value any, parent string, depth int) (uris []string) {
	document, _ := value.(object)
	for _, name := range slices.Sorted(maps.Keys(document)) {
		switch kind, child := kindBelow(parent, name), document[name]; {
		case kind == followed:
			for _, item := range append(listAt(child), child) {
				uris = append(uris, uriOf(item))
			}
		case kind == plain && depth < maxDepth:
			uris = append(uris, linksIn(child, name, depth+1)...)
		}
	}
	return uris
}
