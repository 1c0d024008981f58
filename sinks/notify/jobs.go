package notify

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// jobsNamed is how many jobs a message names.
const jobsNamed = "5"

// ranking is a way to choose the jobs that a message names.
type ranking struct {
	title string
	// columns are those that describe reads. The jobs with most of the first are chosen.
	columns  []string
	describe func(view.Row) string
}

// largestBy ranks jobs by a measure, whose unit is given in words.
func largestBy(title, measure, unit string) ranking {
	return ranking{title, []string{measure}, func(row view.Row) string {
		return view.Show(row, measure).Text + " " + unit
	}}
}

// jobsIn returns the parameters for the parts of some runs that lie in a period, those with most of a measure first.
// Filters that turn `clip` off give the whole runs.
func jobsIn(filters url.Values, measure string) url.Values {
	return with(filters, "ran", "true", "clip", cmp.Or(filters.Get("clip"), "true"), "sort", "-"+measure)
}

// nameJobs adds to a message the first of the jobs that pass some filters. It asks as the message's reader, so it can
// name no job that they may not see.
func (n *Notifier) nameJobs(
	ctx context.Context, content *Content, reader report.Viewer, filters url.Values, by ranking,
) error {
	first, err := n.ask(ctx, reader, report.Jobs, jobsIn(filters, by.columns[0]),
		"limit", jobsNamed, "fields", "cluster,job_id,user,name,advice,"+strings.Join(by.columns, ","))
	content.JobsTitle = by.title
	for _, row := range first.Rows {
		if cluster, id := row["cluster"].Text, row["job_id"].Text; row.Number(by.columns[0]) > 0 {
			content.Jobs = append(content.Jobs, Job{
				Cluster: cluster, ID: id, User: row["user"].Text, Name: row["name"].Text,
				Summary: by.describe(row) + ".", Advice: row["advice"].Text,
				Link: n.link("job", nil, "cluster", cluster, "job", id),
			})
		}
	}
	return err
}
