package main

import (
	"flag"
	"regexp"
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

// statedDefault ends the help of a flag whose default the flag package cannot show.
var statedDefault = regexp.MustCompile(` \(default (.*)\)$`)

func (p *page) flags(set *flag.FlagSet) {
	p.block("`bin/manager --help` prints the same list. Write a flag as `--name=value`; a duration looks like `90s` or `1h30m`.")
	var rows [][]string
	set.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		initial := code(f.DefValue)
		if stated := statedDefault.FindStringSubmatch(usage); stated != nil {
			usage, initial = statedDefault.ReplaceAllString(usage, ""), prose(stated[1])
		}
		if value == "" {
			value = "boolean"
		}
		rows = append(rows, []string{code("--" + f.Name), value, initial, prose(usage)})
	})
	p.table([]string{"Flag", "Value", "Default", "Description"}, rows)
}

func (p *page) metrics(catalog []metrics.Definition) {
	p.block("The manager also exports controller-runtime's own metrics. [Running the manager](../operate/manager.md#metrics) says how to scrape them.")
	byName := func(a, b metrics.Definition) int { return strings.Compare(a.Name, b.Name) }
	var rows [][]string
	for _, metric := range slices.SortedFunc(slices.Values(catalog), byName) {
		rows = append(rows, []string{code(metric.Name), metric.Type, codeList(metric.Labels), prose(metric.Help)})
	}
	p.table([]string{"Metric", "Type", "Labels", "Description"}, rows)
}
