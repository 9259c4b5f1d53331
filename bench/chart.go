package main

import (
	"fmt"
	"html"
	"strings"
)

type chart struct {
	Title string
	Bars  []bar
}

type bar struct {
	Name  string
	Value float64
}

const (
	svgFrame = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" ` +
		`font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="%[1]d" height="%[2]d" fill="white"/>
%[3]s</svg>
`
	ourColor, peerColor = "#1f6feb", "#afb8c1"
)

// svg stacks the charts, on a background of their own so that a dark page does not hide the text.
func svg(charts []chart) []byte {
	const width, left, longest, row = 640, 130, 450, 20
	var body strings.Builder
	y := 4
	for _, c := range charts {
		y += row + 4
		fmt.Fprintf(&body, "<text x=\"12\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y, html.EscapeString(c.Title))
		greatest := 0.0
		for _, b := range c.Bars {
			greatest = max(greatest, b.Value)
		}
		for _, b := range c.Bars {
			y += row
			length := longest * b.Value / greatest
			color := peerColor
			if b.Name == streamd {
				color = ourColor
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, html.EscapeString(b.Name))
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/>`, left, y-12, length, color)
			fmt.Fprintf(&body, "<text x=\"%.0f\" y=\"%d\">%.3g</text>\n", left+length+6, y, b.Value)
		}
		y += row / 2
	}
	return fmt.Appendf(nil, svgFrame, width, y+8, &body)
}
