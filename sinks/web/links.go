package web

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// dimensions are the columns that a filter of the same name can find.
var dimensions = []string{
	"cluster", "account", "user", "group", "person", "supervisor", "partition", "qos", "state", "gpu_model",
}

func filterName(column string) string { return strings.ReplaceAll(column, "_", "-") }

// jobsLink leads to the runs behind a figure of usage: they add up to it. pairs change the filters.
func (v *pageRequest) jobsLink(pairs ...string) string {
	behind := with(v.filters, "ran", "true", "clip", "true",
		"measure", v.query.Get("measure"), "sort", "-"+v.unit.hours)
	return address("jobs", with(behind, pairs...))
}

// gapNotes are the reason codes of the runs that each of view.Gaps counts.
var gapNotes = map[string]string{
	"unknown_gpu_hours": "gpu_type_unknown,gpu_model_unknown,no_rgu",
	"unknown_billed_gpu_hours": "gpu_type_unknown,gpu_model_unknown,no_rgu," +
		"no_rates,no_gpu_weight,no_billing,billing_mode_unknown",
	"uncounted_jobs": "gpu_count_unknown,node_size_unknown,resources_unknown,gpu_share_unknown,record_unproven",
}

// figureLink leads to the runs behind a column of usage, the largest first.
func (v *pageRequest) figureLink(column string, pairs ...string) string {
	if column == "uncounted_cpu_jobs" || column == "unbilled_jobs" || column == "unpriced_jobs" {
		return "" // No reason code finds just these runs.
	}
	sort := ""
	if strings.HasSuffix(column, "_hours") || column == "cost" {
		sort = "-" + column
	}
	return v.jobsLink(append(pairs, "sort", sort, "note", gapNotes[column])...)
}

// selfLink links to this page with some parameters changed.
func (v *pageRequest) selfLink(pairs ...string) string {
	return address(v.route.path, with(with(v.query, "after", ""), pairs...))
}

func hasPage(dimension string) bool {
	return slices.ContainsFunc(subjects, func(s subject) bool { return s.dimension == dimension })
}

// nameLink leads to the page of an account, a user and so on, or else to the runs of a value. It keeps the period
// and the filters, so that page's total is the figure beside the name.
func (v *pageRequest) nameLink(dimension, value string) string {
	if !hasPage(dimension) {
		return v.jobsLink(filterName(dimension), value)
	}
	if !v.period.adjustable {
		return address(dimension, with(only(v.query, "timezone"), dimension, value))
	}
	query := with(only(v.query, usageParameters...), dimension, value)
	if dimension == "cluster" && !query.Has("from") { // Its page would count back from its own last job.
		query = with(query, "last", "", "from", v.filters.Get("from"))
	}
	return address(dimension, query)
}

// linkUsage makes each name in a row lead to its page, and each figure to its runs.
func (v *pageRequest) linkUsage(row view.Row, column string, cell *view.Cell) {
	if slices.Contains(dimensions, column) {
		v.linkName(row, column, cell)
		return
	}
	var pairs []string
	for _, dimension := range dimensions {
		if _, has := row[dimension]; has {
			pairs = append(pairs, filterName(dimension), row.Filter(dimension))
		}
	}
	if row.Number(column) != 0 {
		cell.Link = v.figureLink(column, pairs...)
	}
}

func (v *pageRequest) linkName(row view.Row, column string, cell *view.Cell) {
	value := row.Filter(column)
	cell.Text, cell.Link = view.Name(column, value), v.nameLink(column, value)
	if value == report.FilterNone {
		cell.Tone = view.Faint
	}
	if column == "supervisor" && v.seesPartOf(value) {
		cell.Text, cell.Tone = cell.Text+partMark, view.Faint
	}
}
