package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth = 900
	plotLeft   = 380
	plotRight  = 840
	plotTop    = 56
	rowHeight  = 34
)

// chart draws each advantage as a bar from 1, on a logarithmic scale, with its spread and its target.
func chart(outcomes []outcome) string {
	low, high := 0.5, 2.0
	for _, o := range outcomes {
		low = min(low, o.advantage.low)
		high = max(high, o.advantage.high, o.target)
	}
	first := math.Floor(math.Log2(max(low, 1.0/1024)))
	last := math.Ceil(math.Log2(high))
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*(max(first, math.Log2(ratio))-first)/(last-first)
	}
	bottom := plotTop + rowHeight*len(outcomes)

	var svg strings.Builder
	add := func(format string, values ...any) { fmt.Fprintf(&svg, format+"\n", values...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`, chartWidth, bottom+12)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="12" y="22" font-size="14">Times better than the baseline. ` +
		`Thin line: range of rounds. Black mark: target. Orange: target missed.</text>`)
	for power := first; power <= last; power++ {
		at := x(math.Exp2(power))
		add(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, at, plotTop, bottom)
		add(`<text x="%.1f" y="%d" text-anchor="middle" fill="#666">%.4g</text>`, at, plotTop-6, math.Exp2(power))
	}
	for i, o := range outcomes {
		y := plotTop + rowHeight*i + rowHeight/2
		end := x(o.advantage.median)
		colour := "#4c8fd1"
		if o.missed() {
			colour = "#ee8833"
		}
		add(`<text x="12" y="%d">%s</text>`, y-2, html.EscapeString(o.work()))
		add(`<text x="12" y="%d" fill="#666">against: %s</text>`, y+12, html.EscapeString(o.against()))
		add(`<rect x="%.1f" y="%d" width="%.1f" height="16" fill="%s"/>`, min(x(1), end), y-8, max(2, math.Abs(end-x(1))), colour)
		add(`<path d="M%.1f %dH%.1f" stroke="#333"/>`, x(o.advantage.low), y, x(o.advantage.high))
		if o.target > 0 {
			add(`<path d="M%.1f %dv24" stroke="black" stroke-width="2"/>`, x(o.target), y-12)
		}
		add(`<text x="%d" y="%d" text-anchor="end">%s×</text>`, chartWidth-8, y+4, formatNumber(o.advantage.median))
	}
	add(`</svg>`)
	return svg.String()
}
