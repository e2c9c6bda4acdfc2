package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/printable"
	"github.com/beskar7-lab/beskar7/internal/truncate"
)

const (
	none = "<none>"
	// maxWhy keeps a list of disks out of a table. describe has the whole message.
	maxWhy = 300
)

type zoneStatus struct {
	Zone   string         `json:"zone"`
	Counts map[health]int `json:"counts"`
	Hosts  []hostStatus   `json:"hosts"`
}

type hostStatus struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Status    health `json:"status"`
	State     string `json:"state"`
	Power     string `json:"power,omitempty"`
	Machine   string `json:"machine,omitempty"`
	Why       string `json:"why,omitempty"`
}

func (a *app) status() *cobra.Command {
	var (
		selector   string
		everywhere bool
		output     format
	)
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show by zone which hosts are free, busy, broken or in maintenance, and why",
		Example: "  kubectl b7 status\n  kubectl b7 status -l topology.kubernetes.io/zone=rack-1",
		Args:    takes(0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			where := " in " + c.namespace + " namespace"
			if everywhere {
				c.namespace, where = "", ""
			}
			hosts, err := c.hosts(cmd.Context(), selector)
			if err != nil {
				return err
			}
			all, err := c.machines(cmd.Context())
			switch {
			case err != nil:
				return err
			case output != "":
				return output.print(a.Out, byZone(hosts, all))
			case len(hosts) == 0:
				say(a.ErrOut, "No hosts found%s.", where)
				return nil
			}
			return a.printZones(byZone(hosts, all), everywhere)
		},
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Show the hosts with these labels")
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "Show the hosts of every namespace")
	cmd.Flags().VarP(&output, "output", "o", "json or yaml")
	return cmd
}

// byZone puts the broken hosts of each zone first.
func byZone(hosts []*infrav1.PhysicalHost, all machines) []*zoneStatus {
	zones := map[string]*zoneStatus{}
	for _, host := range hosts {
		name := host.Labels[infrav1.ZoneLabel]
		if zones[name] == nil {
			zones[name] = &zoneStatus{Zone: name, Counts: map[health]int{free: 0, busy: 0, broken: 0, inMaintenance: 0}}
		}
		word, why := assess(host, all)
		row := hostStatus{
			Namespace: host.Namespace, Name: host.Name, Status: word, State: printable.Line(string(host.Status.State)),
			Power: printable.Line(host.Status.ObservedPowerState), Why: printable.Line(why),
		}
		if ref := host.Spec.ConsumerRef; ref != nil {
			row.Machine = printable.Line(ref.Name)
		}
		zones[name].Counts[word]++
		zones[name].Hosts = append(zones[name].Hosts, row)
	}
	order, sorted := []health{broken, inMaintenance, busy, free}, []*zoneStatus{}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		slices.SortStableFunc(zones[name].Hosts, func(a, b hostStatus) int { return slices.Index(order, a.Status) - slices.Index(order, b.Status) })
		sorted = append(sorted, zones[name])
	}
	return sorted
}

// printZones ends with the totals, which so stay on the screen in a large fleet.
func (a *app) printZones(zones []*zoneStatus, withNamespace bool) error {
	t := newTable(a.Out)
	t.row("ZONE", "NAME", "STATUS", "STATE", "POWER", "MACHINE", "WHY")
	for _, zone := range zones {
		for _, h := range zone.Hosts {
			if withNamespace {
				h.Name = h.Namespace + "/" + h.Name
			}
			why := cmp.Or(truncate.Chars(h.Why, maxWhy), "-")
			t.row(cmp.Or(zone.Zone, none), h.Name, string(h.Status), cmp.Or(h.State, none), cmp.Or(h.Power, "-"), cmp.Or(h.Machine, "-"), why)
		}
	}
	fmt.Fprintln(t)
	t.row("ZONE", "HOSTS", "FREE", "BUSY", "BROKEN", "MAINTENANCE")
	for _, zone := range zones {
		t.row(cmp.Or(zone.Zone, none), strconv.Itoa(len(zone.Hosts)), strconv.Itoa(zone.Counts[free]), strconv.Itoa(zone.Counts[busy]), strconv.Itoa(zone.Counts[broken]),
			strconv.Itoa(zone.Counts[inMaintenance]))
	}
	return t.Flush()
}
