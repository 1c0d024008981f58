// Package view lays out figures, charts and tables, for pages and statements alike.
package view

import (
	_ "embed"
	"html/template"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

//go:embed view.css
var style string

// CSS styles a Sheet.
var CSS = style + chart.CSS

//go:embed view.html
var markup string

// Template parses a document, which may use the templates "heading", "notices", "figures" and "panels"
// on a Sheet.
func Template(document string) *template.Template {
	return template.Must(template.Must(template.New("document").Parse(markup)).Parse(document))
}

// Sheet is the content of a page or a statement.
type Sheet struct {
	Title string
	// Kind says what the title names; Lead follows it.
	Kind, Lead string
	// Uncovered has a sentence for each cluster that the ledger covers for less than the sheet's period.
	Uncovered []string
	Notices   []string
	Figures   []Figure
	Panels    []Panel
}

// Tone colours a value that is good or bad news. The words always say so too.
type Tone string

// The tones.
const (
	Good  Tone = "good"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
	Faint Tone = "faint"
)

// Figure is a headline number.
type Figure struct {
	Label, Value, Note, Link string
	Tone                     Tone
}

// Link is a choice or a way onward.
type Link struct {
	Text, URL string
	Current   bool
	// Download says that it leads to a file.
	Download bool
}

// Panel is one titled part of a sheet. It shows the first of Error, Chart, Table,
// Facts, Sections and Deferred that it has, or else Empty.
type Panel struct {
	Title, Note string
	// Summary says in words what the rest shows.
	Summary []Sentence
	// Folded hides the content until a reader opens it.
	Folded bool
	// Wide takes the whole width, where others stand side by side.
	Wide  bool
	Error string
	Chart template.HTML
	// Plotted is what Plot made Chart from.
	Plotted  *chart.Chart
	Table    *Table
	Facts    []Fact
	Sections []Section
	// Deferred is the address of a page whose panel takes the place of this one.
	Deferred string
	Empty    string
	// Sources lead to the panel's data; More, to further rows.
	Sources, More []Link
}

// Plot gives the panel a chart.
func (p *Panel) Plot(c chart.Chart) (err error) {
	p.Plotted = &c
	p.Chart, err = c.HTML()
	return err
}

// Sentence is a paragraph whose Lead stands out, in its tone.
type Sentence struct {
	Lead, Text string
	Tone       Tone
}

// Section is facts under a heading.
type Section struct {
	Title string
	Tone  Tone
	Facts []Fact
}

// Fact is a labelled value.
type Fact struct {
	Label string
	Cell
}

// Pieces cuts a list such as cpu=4,mem=8G where a line may break. Any other text is one piece.
func (f Fact) Pieces() []string {
	if strings.Contains(f.Text, " ") || f.Numeric {
		return []string{f.Text}
	}
	return strings.SplitAfter(f.Text, ",")
}

// Table is rows that are ready to show.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	Total   []Cell
}

// Column heads a table's column.
type Column struct {
	Title   string
	Numeric bool
	// Link sorts by the column; Order is "ascending" or "descending" once it does.
	Link, Order string
	// Key is set by Table.Emphasize, here and in the cells.
	Key bool
}

// Cell is one value as a reader sees it.
type Cell struct {
	Text, Link string
	// Hint shows on hover.
	Hint    string
	Tone    Tone
	Numeric bool
	// Prose may wrap, and keeps its line breaks.
	Prose bool
	// Bar draws a share, in percent, beside the text.
	Bar *float64
	Key bool
}
