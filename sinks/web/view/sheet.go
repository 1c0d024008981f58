// Package view lays out figures, charts and tables, for pages and statements alike.
package view

import (
	_ "embed"
	"html/template"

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
}

// Panel is one titled part of a sheet. It shows the first of Error, Chart, Table,
// Facts, Sections and Deferred that it has, or else Empty.
type Panel struct {
	Title, Note string
	// Wide takes the whole width, where others stand side by side.
	Wide     bool
	Error    string
	Chart    template.HTML
	Table    *Table
	Facts    []Fact
	Sections []Section
	// Deferred is the address of a page whose panel takes the place of this one.
	Deferred string
	Empty    string
	// Sources lead to the panel's data; More, to further rows.
	Sources, More []Link
}

// Section is facts under a heading.
type Section struct {
	Title string
	Facts []Fact
}

// Fact is a labelled value.
type Fact struct {
	Label string
	Cell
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
}
