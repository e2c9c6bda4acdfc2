package scenario

import "github.com/beskar7-lab/beskar7/lab/internal/fault"

// nameSet holds the names that earlier steps have used, in their order. The zero value is empty.
type nameSet struct {
	list []string
	set  map[string]bool
}

func (s *nameSet) add(name string) {
	if s.set == nil {
		s.set = map[string]bool{}
	}
	if !s.set[name] {
		s.set[name], s.list = true, append(s.list, name)
	}
}

func (s *nameSet) has(name string) bool { return s.set[name] }

// lacks reports whether none of the earlier steps was for this host. A host that
// could not be read is empty, and might be any.
func lacks(earlier nameSet, host string) bool {
	return host != "" && !earlier.has(host) && !earlier.has("")
}

// faultSet holds the faults that earlier steps have begun. The zero value is empty.
type faultSet struct {
	// patterns are all that fit one of them.
	patterns   map[fault.Fault]bool
	unreadable bool
}

func (s *faultSet) add(f fault.Fault) {
	if s.patterns == nil {
		s.patterns = map[fault.Fault]bool{}
	}
	for _, host := range f.Hosts() {
		for _, pattern := range []fault.Fault{{Kind: f.Kind, Host: host}, {Kind: f.Kind}, {Host: host}} {
			s.patterns[pattern] = true
		}
	}
	s.unreadable = s.unreadable || f.Check() != nil
}

// mayFit gives the benefit of the doubt to a fault that could not be read.
func (s *faultSet) mayFit(pattern fault.Fault) bool { return s.unreadable || s.patterns[pattern] }
