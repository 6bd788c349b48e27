package main

import (
	"fmt"
	"strings"
)

// panels are drawn in two columns, each on a linear scale of its own.
var panels = []struct {
	title, workload string
	metric          metric
	entrants        []entrant
}{
	{"Cost of a step, short tool", "short", stepCost, sameServer},
	{"50 sessions of 20 steps", "sessions", throughput, sameServer},
	{"Cost of a step, open-ended tool", "open", stepCost, sameServer[:4]},
	{"History at step 100", "short", historySize, sameServer[:4]},
	{"Resume after a kill", "kill", resume, sameServer[:4]},
	{"Uncached prompt, 32k window", "window", uncached, compacting},
}

func (r report) chart() string {
	const margin, panelWidth, labelWidth, barWidth, line = 24, 450, 160, 160, 22
	var b strings.Builder
	top, bottom := 0, 56
	for i, p := range panels {
		if i%2 == 0 {
			top = bottom + 2*line
		}
		x, y, better, longest := margin+i%2*panelWidth, top, "lower", 0.0
		if p.metric.higher {
			better = "higher"
		}
		fmt.Fprintf(&b, `<text x="%d" y="%d"><tspan font-weight="bold">%s</tspan><tspan dx="8" fill="#6b7280" font-size="11">%s is better</tspan></text>`+"\n", x, y, p.title, better)
		for _, e := range p.entrants {
			longest = max(longest, r.find(p.workload, e).value(p.metric))
		}
		for _, e := range p.entrants {
			y += line
			fill, width, label := "#9ca3af", 0.0, "not measured"
			if e == cli || e == library {
				fill = "#2563eb"
			}
			if v := r.find(p.workload, e).value(p.metric); v > 0 {
				width, label = max(barWidth*v/longest, 1), digits(v)+" "+p.metric.unit
			}
			fmt.Fprintf(&b, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%[2]d">%[9]s</text>`+"\n",
				x, y, e.label, x+labelWidth, y-12, width, fill, float64(x+labelWidth+6)+width, label)
		}
		bottom = max(bottom, y)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#111827">
<title>The harness and its peers</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%[3]d" y="34" font-size="17" font-weight="bold">The harness and its peers</text>
<text x="%[3]d" y="56" fill="#6b7280">One run on the same Temporal server, with an instant scripted model and 4 KB tool results</text>
%[4]s</svg>
`, margin+2*panelWidth, bottom+margin, margin, &b)
}
