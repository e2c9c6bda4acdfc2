package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab"
)

// maxListed is how many simulated hosts, reasons or names are shown in full.
const maxListed = 10

// statusTable summarizes the simulated hosts if there are many, unless all is set.
func statusTable(status lab.Status, all bool) string {
	sims := slices.DeleteFunc(slices.Clone(status.Hosts), func(host lab.Host) bool { return !host.Simulated })
	rows, brief := status.Hosts, len(sims) > maxListed && !all
	if brief {
		rows = slices.DeleteFunc(slices.Clone(rows), func(host lab.Host) bool { return host.Simulated })
		unhealthy := slices.DeleteFunc(slices.Clone(sims), func(host lab.Host) bool {
			return len(host.Faults) == 0 && host.State != string(infrav1.StateError)
		})
		rows = append(rows, unhealthy[:min(len(unhealthy), maxListed)]...)
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	optional := func(cluster, kind string) (cells string) {
		if len(status.Clusters) > 1 {
			cells += "\t" + cluster
		}
		if len(sims) > 0 {
			cells += "\t" + kind
		}
		return cells
	}
	fmt.Fprintln(table, "HOST\tSTATE\tCONSUMER\tPOWER\tBMC\tBOOTS\tERASES\tINSPECTS\tFAULTS"+optional("CLUSTER", "KIND"))
	for _, host := range rows {
		bmc, kind := "down", "VM"
		if host.BMCHealthy {
			bmc = "up"
		}
		if host.Simulated {
			kind = "simulated"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s%s\n", host.Name, cmp.Or(host.State, "-"), cmp.Or(host.Consumer, "-"),
			host.Power, bmc, host.Boots, host.Erases, host.FreeInspections, cmp.Or(strings.Join(host.Faults, ","), "-"), optional(host.Cluster, kind))
	}
	if brief {
		fmt.Fprintf(table, "\n%s --all lists them.\n", summary(sims))
	}
	if reasons := reasonLines(status, brief); len(reasons) > 0 {
		fmt.Fprintf(table, "\n%s\n", strings.Join(reasons, "\n"))
	}
	if len(status.Faults) > 0 {
		fmt.Fprintf(table, "\nFaults of the whole lab: %s\n", strings.Join(status.Faults, ", "))
	}
	if count := len(status.Violations); count > 0 {
		const shown = 5
		fmt.Fprintf(table, "\nInvariants broken since the lab started: %d. The last:\n  %s\n",
			count, strings.Join(status.Violations[max(0, count-shown):], "\n  "))
	}
	_ = table.Flush() // It writes to memory.
	return text.String()
}

// summary counts the hosts in each state, the commonest first.
func summary(sims []lab.Host) string {
	states, on, faulty := map[string]int{}, 0, 0
	for _, host := range sims {
		states[cmp.Or(host.State, "new")]++
		if host.Power == "On" {
			on++
		}
		if len(host.Faults) > 0 {
			faulty++
		}
	}
	var counts []string
	for _, state := range slices.SortedFunc(maps.Keys(states), func(a, b string) int { return cmp.Or(states[b]-states[a], strings.Compare(a, b)) }) {
		counts = append(counts, fmt.Sprint(states[state], " ", state))
	}
	return fmt.Sprintf("%d simulated hosts: %s; %d on, %d with faults.", len(sims), strings.Join(counts, ", "), on, faulty)
}

// reasonLines has a line for each reason, with the hosts and machines that wait for it.
func reasonLines(status lab.Status, brief bool) (lines []string) {
	var reasons []string
	names := map[string][]string{}
	add := func(name, reason string) {
		if reason != "" && names[reason] == nil {
			reasons = append(reasons, reason)
		}
		names[reason] = append(names[reason], name)
	}
	for _, host := range status.Hosts {
		add(host.Name, host.Waiting)
	}
	for _, machine := range status.Unplaced {
		add("machine "+machine.Name, machine.Waiting)
	}
	shorten := func(items []string, rest string) []string {
		if !brief || len(items) <= maxListed {
			return items
		}
		return append(items[:maxListed], fmt.Sprintf(rest, len(items)-maxListed))
	}
	for _, reason := range reasons {
		lines = append(lines, strings.Join(shorten(names[reason], "and %d more"), ", ")+": "+reason)
	}
	return shorten(lines, "... and %d more reasons")
}
