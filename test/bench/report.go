package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// formatNumber gives three significant digits, and all of a whole part.
func formatNumber(value float64) string {
	if value < 0 {
		return "-" + formatNumber(-value)
	}
	if value == 0 || value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return strconv.FormatFloat(value, 'f', 2-int(math.Floor(math.Log10(value))), 64)
}

func (s summary) String() string {
	if s.low == s.high {
		return formatNumber(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", formatNumber(s.median), formatNumber(s.low), formatNumber(s.high))
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHead(cells ...string) string {
	return tableRow(cells...) + tableRow(slices.Repeat([]string{"---"}, len(cells))...)
}

func (r *results) cell(f figure) string {
	if values := r.values(f); len(values) > 0 {
		return summarize(values).String()
	}
	return ""
}

// markdown returns the ratios, then every figure, then what failed.
func (r *results) markdown(setup string, outcomes []outcome) string {
	out := setup + "\n\nFigures are medians, with the lowest and highest round in brackets. A ratio is taken within " +
		"each round, and above 1 is better: faster, sooner or smaller.\n\n"
	out += tableHead("Work", "Against", "Ours", "Theirs", "Unit", "Times better", "Target")
	for _, o := range outcomes {
		out += tableRow(o.work(), o.against(), r.cell(o.ours), r.cell(o.baseline), o.ours.unit, o.advantage.String(), verdict(o.target, o.missed()))
	}
	for _, m := range metrics {
		ours := figure{m, verbatim}
		if ceiling, values := ceilings[m], r.values(ours); ceiling > 0 && len(values) > 0 {
			out += tableRow(m.work, "", r.cell(ours), "", m.unit, "", "at most "+verdict(ceiling, summarize(values).median > ceiling))
		}
	}
	out += "\n" + tableHead(append([]string{"Work", "Unit"}, r.sides...)...)
	for _, m := range r.metrics() {
		var cells []string
		for _, side := range r.sides {
			cells = append(cells, r.cell(figure{m, side}))
		}
		if strings.Join(cells, "") != "" {
			out += tableRow(append([]string{m.work, m.unit}, cells...)...)
		}
	}
	for _, note := range r.notes {
		out += "\n" + note + "\n"
	}
	if len(r.failures) > 0 {
		out += "\nFailed:\n\n- " + strings.Join(r.failures, "\n- ") + "\n"
	}
	return out
}

func verdict(target float64, missed bool) string {
	switch {
	case target == 0:
		return ""
	case missed:
		return fmt.Sprintf("%.3g: **missed**", target)
	default:
		return fmt.Sprintf("%.3g: met", target)
	}
}
