package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// resource is something that a person can hold and not use.
type resource struct {
	// measured and wasted are measures of hours. Neither counts time for which the use is unknown.
	measured, wasted string
	// unit names those hours.
	unit            string
	subject, advice string
}

var resources = map[string]resource{
	site.RuleIdleGPUs: {
		"observed_gpu_hours", "wasted_gpu_hours", "GPU-hours", "Your jobs left their GPUs mostly idle",
		"Check that your code runs on every GPU that it asks for, and that it is not waiting for data. " +
			"Ask for fewer or smaller GPUs, and end interactive jobs when you are done.",
	},
	site.RuleLowCPUEfficiency: {
		"measured_cpu_hours", "wasted_cpu_hours", "CPU-hours", "Your jobs left their CPUs mostly idle",
		"Ask for as many CPUs as your code runs threads or tasks. Smaller jobs also start sooner.",
	},
	site.RuleLowMemoryEfficiency: {
		"measured_mem_gib_hours", "wasted_mem_gib_hours", "GiB-hours of memory",
		"Your jobs asked for far more memory than they used",
		"Ask for the peak that your jobs reach, and a fifth more. Smaller jobs also start sooner.",
	},
}

// findLowUse finds the people, and the logins that belong to nobody, who used too little of what they held.
func (n *Notifier) findLowUse(ctx context.Context, rule site.NoticeRule) ([]notice, error) {
	what, from := resources[rule.Rule], n.Now.Add(-rule.Over.Duration())
	period := url.Values{"from": {table.Instant(from)}, "to": {table.Instant(n.Now)}, "cluster": rule.Clusters}
	totals := with(period, "fields", what.measured+","+what.wasted, "sort", "-"+what.wasted)
	people, err := n.ask(ctx, administrator, report.Usage, totals, "by", "person", "listed", "true")
	if err != nil {
		return nil, err
	}
	logins, err := n.ask(ctx, administrator, report.Usage, totals, "by", "user", "person", report.FilterUnknown)
	least := *cmp.Or(rule.MinGPUHours, rule.MinCPUHours, rule.MinMemGiBHours)
	var notices []notice
	for _, row := range append(people.Rows, logins.Rows...) {
		measured, wasted := row.Number(what.measured), row.Number(what.wasted)
		// An unknown figure is NaN, and meets neither condition.
		if isLow := measured >= least && measured-wasted < *rule.Below*measured; !isLow {
			continue
		}
		person := row["person"].Text
		own, reader := with(period, "person", report.Literal(person)), report.Viewer{Person: person}
		if person == "" {
			reader.Login = row["user"].Text
			own = with(period, "person", report.FilterUnknown, "user", report.Literal(reader.Login))
		}
		notices = append(notices, notice{
			about: cmp.Or(person, row["user"].Text), person: person,
			content: Content{
				Subject: what.subject, Advice: what.advice, Link: n.link("jobs", jobsIn(own, what.wasted)),
				Summary: fmt.Sprintf("%s, from %s to %s.", what.describe(measured, wasted), day(from), day(n.Now)),
			},
			complete: func(ctx context.Context, content *Content) error {
				return n.nameJobs(ctx, content, reader, own, what.ranking())
			},
		})
	}
	return notices, err
}

func (r resource) describe(measured, wasted float64) string {
	return fmt.Sprintf("%s of %s measured %s went unused (%s)",
		table.Figure(wasted), table.Figure(measured), r.unit, table.Percent(wasted/measured))
}

func (r resource) ranking() ranking {
	return ranking{"The jobs that left most unused", []string{r.wasted, r.measured}, func(row view.Row) string {
		return r.describe(row.Number(r.measured), row.Number(r.wasted))
	}}
}
