package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

// A measure picks one figure of a run.
type measure func(usage) float64

func wallSeconds(u usage) float64 { return u.took.Seconds() }
func cpuSeconds(u usage) float64  { return u.cpu.Seconds() }
func peakMiB(u usage) float64     { return float64(u.peak) / 1024 }

// figures returns one figure for each round.
func (c *contender) figures(of measure) []float64 {
	figures := make([]float64, len(c.laps))
	for round, used := range c.laps {
		figures[round] = of(used)
	}
	return figures
}

// ratio compares two builds round by round, so a change in the machine's speed cancels out.
func (c *contender) ratio(of measure) float64 {
	ratios := c.figures(of)
	for round, other := range c.beside.figures(of) {
		ratios[round] /= other
	}
	return median(ratios)
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func printTimes(all []*contender) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\tmedian\trange\tCPU\tpeak memory\t")
	compared := slices.ContainsFunc(all, func(c *contender) bool { return c.beside != nil })
	if compared {
		fmt.Fprint(table, "wall/other\tCPU/other\tmemory/other\t")
	}
	fmt.Fprintln(table, "ratio")
	for _, c := range all {
		times := c.figures(wallSeconds)
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f-%.3f\t", c.name, median(times), slices.Min(times), slices.Max(times))
		fmt.Fprintf(table, "%.3f s\t%.0f MiB\t", median(c.figures(cpuSeconds)), slices.Max(c.figures(peakMiB)))
		if c.beside != nil {
			fmt.Fprintf(table, "%.2f\t%.2f\t%.2f\t", c.ratio(wallSeconds), c.ratio(cpuSeconds), c.ratio(peakMiB))
		} else if compared {
			fmt.Fprint(table, "\t\t\t")
		}
		if c.baseline != nil && len(c.baseline.laps) > 0 {
			fmt.Fprintf(table, "%.2f times %s", median(times)/median(c.baseline.figures(wallSeconds)), c.baseline.name)
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
