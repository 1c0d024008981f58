package notify

import (
	"context"
	"net/url"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// statementFigures are the columns that a statement's lines give. Those after the first four say what is left out,
// and are given only where something is.
var statementFigures = []struct{ column, words string }{
	{"jobs", "jobs"}, {"cpu_hours", "CPU-hours"}, {"gpu_hours", "GPU-hours"}, {"rgu_hours", "RGU-hours"},
	{"unknown_gpu_hours", "GPU-hours without an RGU"}, {"uncounted_jobs", "jobs whose GPUs are unknown"},
	{"uncounted_cpu_jobs", "jobs whose CPUs are unknown"},
}

// findStatements gives each supervisor the last month's usage. It waits a day for the records that come late.
func (n *Notifier) findStatements(ctx context.Context, rule site.NoticeRule) ([]notice, error) {
	year, month, _ := n.Now.AddDate(0, 0, -1).Date()
	from := schemas.StartOfDay(year, month-1, 1, n.Now.Location())
	to := schemas.StartOfDay(year, month, 1, n.Now.Location())
	period := url.Values{"from": {table.Instant(from)}, "to": {table.Instant(to)}, "cluster": rule.Clusters}
	figures := with(period, "fields", "jobs,cpu_hours,gpu_hours,rgu_hours", "sort", "-rgu_hours")
	totals, err := n.ask(ctx, administrator, report.Usage, figures, "by", "supervisor")
	name := from.Format("January 2006")
	var notices []notice
	for _, total := range totals.Rows {
		supervisor := total["supervisor"].Text
		if supervisor == "" {
			continue
		}
		notices = append(notices, notice{
			about: supervisor, topic: name, person: supervisor,
			content: Content{
				Subject: "Your group's usage in " + name, Summary: name + ": " + describeUsage(total),
				Link: n.link("supervisor", period, "supervisor", supervisor),
			},
			complete: func(ctx context.Context, content *Content) error {
				people, err := n.ask(ctx, report.Viewer{Person: supervisor}, report.Usage, figures,
					"by", "person", "supervisor", supervisor)
				for _, row := range people.Rows {
					content.Details = append(content.Details, row["person"].Text+": "+describeUsage(row))
				}
				content.Details = append(content.Details, totals.question.Uncovered...)
				return err
			},
		})
	}
	return notices, err
}

func describeUsage(row view.Row) string {
	var parts []string
	for i, figure := range statementFigures {
		if x := row.Number(figure.column); i < 4 || x > 0 {
			parts = append(parts, view.Number(x)+" "+figure.words)
		}
	}
	return strings.Join(parts, ", ") + "."
}
