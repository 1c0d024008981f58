package chart

import (
	"fmt"
	"slices"
	"strings"
)

// colour is a mark's colour on a light and on a dark page, with the class that gives it.
type colour struct{ class, light, dark string }

// Colours is how many series can be told apart.
const Colours = len(seriesColours)

var (
	// These hues are Okabe and Ito's, which colour-blind people can tell apart.
	seriesColours = [...]colour{
		{"c0", "#0072b2", "#2f8fd0"}, {"c1", "#e69f00", "#e69f00"}, {"c2", "#009e73", "#009e73"},
		{"c3", "#cc79a7", "#cc79a7"}, {"c4", "#56b4e9", "#9ad6f7"}, {"c5", "#d55e00", "#d55e00"},
		{"c6", "#e3d53a", "#f0e442"},
	}
	levelColours = [...]colour{{"first", "#18212c", "#e4e9ef"}, {"second", "#b3330a", "#ff9470"}}
	mutedColour  = colour{"muted", "#b4bcc6", "#5c6674"}
)

func coloursCSS() string {
	var css strings.Builder
	for _, c := range append(append(seriesColours[:], levelColours[:]...), mutedColour) {
		fmt.Fprintf(&css, ".chart .%s { --mark: light-dark(%s, %s); }\n", c.class, c.light, c.dark)
	}
	return css.String()
}

// MatchColours gives each bar the colour that a bar of its name has in another chart. The rest take colours that are
// left, first those that the other chart does not use.
func (c *Chart) MatchColours(others []Series) {
	taken := map[int]bool{}
	for i, s := range c.Bars {
		if !s.Muted {
			c.Bars[i].hue = 1 + slices.IndexFunc(others, func(other Series) bool { return other.Name == s.Name })
			taken[c.Bars[i].hue] = true
		}
	}
	for i := range c.Bars {
		for hue := Colours; hue > 0 && c.Bars[i].hue == 0; hue-- {
			if !taken[hue] {
				c.Bars[i].hue, taken[hue] = hue, true
			}
		}
	}
}
