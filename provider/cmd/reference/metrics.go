package main

import (
	"slices"
	"strings"

	"github.com/beskar7-lab/beskar7/provider/internal/metrics"
)

func (p *page) metrics(catalog []metrics.Definition) {
	p.block("The manager also exports controller-runtime's own metrics. [Running the manager](../operate/manager.md#metrics) says how to scrape them.")
	byName := func(a, b metrics.Definition) int { return strings.Compare(a.Name, b.Name) }
	var rows [][]string
	for _, metric := range slices.SortedFunc(slices.Values(catalog), byName) {
		rows = append(rows, []string{code(metric.Name), metric.Type, codeList(metric.Labels), prose(metric.Help)})
	}
	p.table([]string{"Metric", "Type", "Labels", "Description"}, rows)
}
