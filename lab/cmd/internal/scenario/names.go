package scenario

import "slices"

// Hosts returns the hosts that the steps mention, sorted.
func (s Scenario) Hosts() []string {
	var names []string
	for _, step := range s.Steps {
		switch action := step.Action.(type) {
		case Provision:
			names = append(names, action.Host)
		case Hold:
			names = append(names, action.Host)
		case Resume:
			names = append(names, action.Host)
		case Fault:
			names = append(names, action.Host, action.With)
		case Heal:
			names = append(names, action.Host)
		case Netboot:
			names = append(names, action.Host)
		case Checksum:
			names = append(names, action.Host)
		case Check:
			names = append(names, action.Host)
		}
	}
	return distinct(names)
}

// Machines returns the machines that the steps mention, sorted.
func (s Scenario) Machines() []string {
	var names []string
	for _, step := range s.Steps {
		switch action := step.Action.(type) {
		case Provision:
			names = append(names, action.Machine)
		case Release:
			names = append(names, action.Machine)
		case Check:
			names = append(names, action.Machine)
		}
	}
	return distinct(names)
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
