package slurm

import (
	"regexp"
	"slices"
	"strings"
)

// sacct --delimiter=, quotes nothing, though its own lists have commas in them. This file puts those lists together.

var (
	tresItem = regexp.MustCompile(
		`^(billing|cpu|energy|mem|node|pages|vmem|(bb|fs|gres|ic|license)/[^=]+)=[\w.:-]+\s*$`)
	flagItem = regexp.MustCompile(`^(Sched(NotSet|Submit|Main|Backfill)|Start(Rec(ei|ie)ved|Altered))$`)
	// openRange and rangeItem are the parts of "12_[1,3-5%2]" and of "gpu[01,03-05]-ib".
	openRange = regexp.MustCompile(`\[[\d:-]+$`)
	rangeItem = regexp.MustCompile(`^[\d:%.-]+(\].*)?$`)
)

// joinLists joins the cells that are parts of one list of TRES or of flags, or of one range in brackets.
func joinLists(cells []string) []string {
	joined := cells[:0]
	for rest := cells; len(rest) > 0; {
		n := max(tresItems(rest), rangeItems(rest), flagItems(rest))
		joined, rest = append(joined, strings.Join(rest[:n], ",")), rest[n:]
	}
	return joined
}

// flagItems returns how many of the first cells are flags.
func flagItems(cells []string) (n int) {
	for n < len(cells) && flagItem.MatchString(cells[n]) {
		n++
	}
	return n
}

// rangeItems returns how many cells it takes to close the brackets that the first opens, or else 1.
func rangeItems(cells []string) int {
	for n, open := 1, openRange.MatchString(cells[0]); open && n < len(cells) && rangeItem.MatchString(cells[n]); n++ {
		if open = !strings.Contains(cells[n], "]") || openRange.MatchString(cells[n]); !open {
			return n + 1
		}
	}
	return 1
}

// tresItems returns how many of the first cells make one list of TRES. A name that comes again is of the next list.
func tresItems(cells []string) int {
	var names []string
	for i, cell := range cells[:min(len(cells), maxTRES)] {
		if !tresItem.MatchString(cell) {
			break
		}
		name, _, _ := strings.Cut(cell, "=")
		if !slices.Contains(names, name) {
			names = append(names, name)
			continue
		}
		// Current releases sort by name, so billing may open the next list. Old ones put it after the nodes.
		if name == "cpu" && names[i-1] == "billing" && !hasBilling(cells[i:]) {
			return i - 1
		}
		break
	}
	return max(len(names), 1)
}

// hasBilling reports whether the TRES at the start of some cells include billing.
func hasBilling(cells []string) bool {
	for _, cell := range cells[:min(len(cells), maxTRES)] {
		if !tresItem.MatchString(cell) {
			break
		}
		if strings.HasPrefix(cell, "billing=") {
			return true
		}
	}
	return false
}

// isList reports whether a column is a list of names that the delimiter may have split.
func (l *layout) isList(f field) bool {
	return l.delimiter == "," && (f == fieldNodeList || f == fieldPartition)
}

// continues reports whether a cell can be a further part of a column.
func (p *rowParser) continues(f field, text string) bool {
	return f.isText() || p.isList(f) && text != "" && p.fits(f, text)
}
