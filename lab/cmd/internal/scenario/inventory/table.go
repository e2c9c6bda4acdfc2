package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Column is how things stood at one moment.
type Column struct {
	Title string
	Rows  []Row
}

// Table sets columns side by side. A row that one lacks shows a dash there.
func Table(columns []Column) string {
	var names []string
	values := map[string][]string{}
	titles := []string{""}
	for i, column := range columns {
		titles = append(titles, strings.ToUpper(column.Title))
		for _, row := range column.Rows {
			if values[row.Name] == nil {
				names, values[row.Name] = append(names, row.Name), slices.Repeat([]string{"-"}, len(columns))
			}
			values[row.Name][i] = cmp.Or(row.Value, "-")
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(titles, "\t"))
	for _, name := range names {
		fmt.Fprintln(table, name+"\t"+strings.Join(values[name], "\t"))
	}
	_ = table.Flush() // A Builder takes every write.
	return text.String()
}
