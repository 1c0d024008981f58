package notify

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// findStatements gives each supervisor the last month's usage. It waits a day for the records that come late.
func (n *Notifier) findStatements(ctx context.Context, rule site.NoticeRule) ([]notice, error) {
	year, month, _ := n.Now.AddDate(0, 0, -1).Date()
	from := schemas.StartOfDay(year, month-1, 1, n.Now.Location())
	to := schemas.StartOfDay(year, month, 1, n.Now.Location())
	period := url.Values{"from": {table.Instant(from)}, "to": {table.Instant(to)}, "cluster": rule.Clusters}
	totals, err := n.ask(ctx, administrator, report.Usage, period,
		"by", "supervisor", "fields", n.usageFields(), "sort", "-rgu_hours")
	// All statements come from the same few queries, which are needed only if some message is to be written.
	statements := sync.OnceValues(func() (*invoice.Batch, error) {
		return n.Statements(ctx, invoice.Request{
			Month: from, By: schemas.BySupervisor, Filters: url.Values{"cluster": rule.Clusters},
		})
	})
	name := from.Format("January 2006")
	scope := name
	if len(rule.Clusters) > 0 {
		scope += " on " + strings.Join(rule.Clusters, ", ")
	}
	var notices []notice
	for _, total := range totals.Rows {
		supervisor := total["supervisor"].Text
		if supervisor == "" {
			continue
		}
		theirs := with(period, "supervisor", report.Literal(supervisor))
		notices = append(notices, notice{
			about: supervisor, topic: name, person: supervisor,
			content: Content{
				Subject: "Your group's usage in " + scope, Summary: scope + ": " + n.describeUsage(total),
				Link: n.link("supervisor", theirs),
			},
			complete: func(ctx context.Context, content *Content) error {
				batch, err := statements()
				if err != nil {
					return err
				}
				if content.files, err = batch.FilesOf(supervisor); err != nil {
					return err
				}
				return n.describeGroup(ctx, content, report.Viewer{Person: supervisor}, theirs)
			},
		})
	}
	return notices, err
}

const checkPeople = "Check that everybody in this list belongs to your group, and tell the administrators if not."

// describeGroup adds each person's usage, and the jobs that left most unused or, if none is known to, the largest.
func (n *Notifier) describeGroup(ctx context.Context, content *Content, reader report.Viewer, theirs url.Values) error {
	held := []resource{resources[site.RuleIdleGPUs], resources[site.RuleLowCPUEfficiency]}
	fields := n.usageFields()
	for _, what := range held {
		fields += "," + what.measured + "," + what.wasted
	}
	people, err := n.ask(ctx, reader, report.Usage, theirs, "by", "person", "fields", fields, "sort", "-rgu_hours")
	if err != nil {
		return err
	}
	for _, row := range people.Rows {
		content.Details = append(content.Details, row["person"].Text+": "+n.describeUsage(row))
	}
	content.Details, content.Advice = append(content.Details, people.Question.Uncovered...), checkPeople

	by := largestBy("The largest jobs", "cpu_hours", "CPU-hours")
	if people.Sum("gpu_hours") > 0 {
		by = largestBy(by.title, "gpu_hours", "GPU-hours")
	}
	if i := slices.IndexFunc(held, func(what resource) bool { return people.Sum(what.wasted) > 0 }); i >= 0 {
		by = held[i].ranking()
		content.Summary += " " + held[i].describe(people.Sum(held[i].measured), people.Sum(held[i].wasted)) + "."
		content.Advice = "Ask the owners of these jobs whether they need all that they request. " + checkPeople
	}
	return n.nameJobs(ctx, content, reader, theirs, by)
}

// usageFields returns the columns that describeUsage reads. Usage adds those that say what they leave out.
func (n *Notifier) usageFields() string {
	if n.Currency == "" {
		return "jobs,cpu_hours,gpu_hours,rgu_hours"
	}
	return "jobs,cpu_hours,gpu_hours,rgu_hours,cost"
}

func (n *Notifier) describeUsage(row view.Row) string {
	parts := []string{table.Counted(int(row.Number("jobs")), "job")}
	for _, column := range []string{"cpu_hours", "gpu_hours", "rgu_hours"} {
		parts = append(parts, table.Figure(row.Number(column))+" "+view.Title(column))
	}
	if n.Currency != "" {
		parts = append(parts, view.Show(row, "cost").Text+" "+n.Currency)
	}
	gaps := invoice.LeftOut(row)
	if gaps == nil {
		return strings.Join(parts, ", ") + "."
	}
	return strings.Join(parts, ", ") + ". That leaves out " + strings.Join(gaps, ", and ") + "."
}
