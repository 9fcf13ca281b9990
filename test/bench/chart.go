package main

import (
	"bytes"
	"fmt"
	"strings"
)

// chart draws what each contender adds, with a line from quartile to quartile.
func chart(contenders []*contender) []byte {
	const width, left, barsWidth, top, pitch = 700, 190, 410, 44, 32
	var longest float64
	for _, c := range contenders {
		longest = max(longest, c.micros.quantile(0.75))
	}
	x := func(micros float64) float64 { return left + barsWidth*micros/longest }
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="-20 0 %[1]d %[2]d"
 font-family="sans-serif" font-size="14" fill="#222">
<rect x="-20" width="100%%" height="100%%" fill="#fff"/>
<text x="-8" y="24" font-weight="bold">Time added to one clCreateBuffer + clReleaseMemObject</text>
`, width, top+pitch*len(contenders)+4)
	for i, c := range contenders {
		y, median, colour := top+pitch*i, c.micros.quantile(0.5), "#b4b9c0"
		if strings.HasPrefix(c.name, "gpumemtop") {
			colour = "#2f7ed8"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+16, c.name)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="22" fill="%s"/>`, left, y, x(median)-left, colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %dH%.1f" stroke="#222"/>`, x(c.micros.quantile(0.25)), y+11, x(c.micros.quantile(0.75)))
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%.1f µs</text>`+"\n", x(c.micros.quantile(0.75))+8, y+16, median)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
