// Command benchtable sets the figures in a file of Go benchmark results beside the
// project's targets.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "benchtable:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("give one file of benchmark results, such as _artifacts/bench.txt")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return fmt.Errorf("%w; make bench writes it", err)
	}
	measured, err := parse(string(text))
	if err != nil {
		return err
	}
	if len(measured) == 0 {
		return fmt.Errorf("%s holds no result; if RUN was set, it matches no benchmark", args[0])
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nMEASURE\tFIGURE\tAT MOST\tTARGET")
	for _, row := range rows(measured) {
		value, result := fmt.Sprintf(row.format, row.value), "met"
		switch {
		case math.IsNaN(row.value):
			value, result = "-", "not measured"
		case row.value > row.limit:
			result = "MISSED"
		}
		_, unit, _ := strings.Cut(row.format, "f")
		fmt.Fprintf(table, "%s\t%s\t%g"+unit+"\t%s\n", row.measure, value, row.limit, result)
	}
	fmt.Fprintf(table, "\nbenchstat reads %s.\n", args[0])
	return table.Flush()
}

// results holds the values of each benchmark and unit.
type results map[[2]string][]float64

// mean is NaN for what was not measured, and so is all that is computed from it.
func (r results) mean(benchmark, unit string) float64 {
	values, sum := r[[2]string{benchmark, unit}], 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// resultLine has the name without the number of cores, and the pairs of value and unit.
var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.+)`)

func parse(text string) (results, error) {
	all := results{}
	for _, match := range resultLine.FindAllStringSubmatch(text, -1) {
		for fields := strings.Fields(match[2]); len(fields) >= 2; fields = fields[2:] {
			value, err := strconv.ParseFloat(fields[0], 64)
			if err != nil {
				return nil, fmt.Errorf("%q is no benchmark result: %w", match[0], err)
			}
			key := [2]string{match[1], fields[1]}
			all[key] = append(all[key], value)
		}
	}
	return all, nil
}
