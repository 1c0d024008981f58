package report_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// viewCheck says how a view gives the figures of a report. In its SQL, VIEW stands for the view and its arguments.
type viewCheck struct {
	report *report.Report
	pairs  []string
	sql    string
}

const (
	byWeek    = "every=week"
	allOfView = "SELECT * FROM VIEW"
)

// viewChecks has the views that are more than the rows of the report of their own name.
var viewChecks = map[string]viewCheck{
	"rgu_weights": {report: report.RGUs},
	"jobs":        {report.Jobs, []string{"from=", "to="}, "SELECT * FROM VIEW"},
	"ledger":      {report.Jobs, []string{"from=", "to="}, "SELECT job_id, elapsed, gpus, rgu FROM VIEW"},
	"job_series": {report.Jobs, []string{"clip=true"}, `SELECT job_id, state, rgu, clipped_start_time AS start_time,
		clipped_end_time AS end_time, clipped_elapsed AS elapsed FROM VIEW`},
	"usage": {report.Usage, []string{byWeek, "by=cluster", "fields=", "with=overbilling"}, `SELECT period, cluster,
		count() AS jobs, COLUMNS('_hours$') APPLY sum FROM VIEW GROUP BY period, cluster`},
	"run_pieces": {report.Usage, []string{"by=cluster", "fields=rgu_hours"},
		"SELECT cluster, sum(rgu * seconds) / 3600 AS rgu_hours FROM VIEW GROUP BY cluster"},
	"measured": {report.Usage, []string{"fields=used_rgu_hours"},
		`SELECT sum(j.rgu * j.clipped_elapsed * m.used_share) / 3600 AS used_rgu_hours
		FROM job_series(from = FROM_, to = TO_) AS j JOIN VIEW AS m USING (run_hash)`},
	"efficiency": {report.Jobs, nil, "SELECT job_id, cpu_efficiency, gpu_utilization, gpu_source, advice FROM VIEW"},
	"periods":    {report.Periods, []string{byWeek}, allOfView},
	"waits": {report.Waits, []string{byWeek, "by=size"}, `SELECT period, size, count() AS jobs, max(wait) AS wait_max,
		avg(held) AS mean_held, avg(backfilled) AS backfilled_share FROM VIEW GROUP BY ALL`},
	"queued_between": {report.Queue, []string{"cluster=a", "account=lab_gpu,other", "by=account"}, `SELECT account,
		sum(seconds) / (parseDateTimeBestEffort(TO_) - parseDateTimeBestEffort(FROM_)) AS queued_jobs
		FROM VIEW WHERE cluster = 'a' AND account IN ('lab_gpu', 'other') GROUP BY account`},
	"array_runs": {report.Arrays, []string{"fields=cluster,array_job_id,user,tasks,lost_seconds,redone_seconds"},
		`SELECT cluster, family AS array_job_id, user, countIf(is_last) AS tasks, sumIf(elapsed, lost) AS lost_seconds,
		sumIf(elapsed, redone) AS redone_seconds FROM VIEW GROUP BY ALL`},
	"mean_capacity": {report.Utilization, []string{byWeek, "cluster=a"}, `SELECT period, sum(cpus) AS capacity_cpus,
		sum(gpus) AS capacity_gpus, sum(rgu) AS capacity_rgu FROM VIEW GROUP BY period`},
	"group_shares": {report.Groups, []string{byWeek, "group=chem"}, allOfView},
	"award_usage": {report.Allocations, nil, `SELECT award, resource, sum(u.used_years) AS used_years
		FROM VIEW AS u JOIN awards USING (award_number) GROUP BY ALL`},
	"fairshare":         {report.FairShare, nil, "SELECT * FROM VIEW WHERE user != ''"},
	"fairshare_history": {report.FairShareHistory, []string{"every=year"}, "SELECT * FROM VIEW WHERE user != ''"},
	// No report has these rows: `sluice check` lists them, and is tested with the audit.
	"billing_mismatches": {},
}

func TestEachViewEqualsItsReport(t *testing.T) {
	t.Parallel()
	w := fullWorld(newSite(t), 6, nil)
	w.publishSite(&schemas.SiteEvent{Change: schemas.NewChange(schemas.KindClose, ""), Closing: &schemas.Closing{
		Month: "2025-01", Since: w.begin, Until: w.end, Timezone: "UTC", By: "account", Currency: "CAD",
		Invoices: []*schemas.Invoice{{Number: 1, By: "account", Payer: "lab", Lines: []*schemas.InvoiceLine{
			{Kind: "usage", Month: "2025-01", Quantity: "10", Per: "gpu_hour", Price: "0.25", Amount: "2.50"},
		}}},
	}})
	checks, parameters := maps.Clone(viewChecks), map[string][]string{}
	views := w.sql("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'")
	for _, view := range views {
		asked := report.Find(strings.ReplaceAll(view["name"], "_", "-"))
		if _, found := checks[view["name"]]; !found && asked != nil {
			checks[view["name"]] = viewCheck{report: asked}
		}
	}
	for _, view := range query.RunViews {
		require.Contains(t, checks, view.Name, "say in viewChecks which report it equals")
		parameters[view.Name] = view.Parameters
	}
	for name, check := range checks {
		if check.report == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			values := overriding(w.inFull(check.report), check.pairs)
			want := w.in(t).ask(check.report, values...)
			got := w.in(t).rows(query.Query{SQL: w.callView(name, parameters[name], cmp.Or(check.sql, allOfView))})
			require.NotEmpty(t, want)
			require.Len(t, got, len(want))
			for _, r := range got { // COLUMNS ... APPLY names its results after the function
				for column, text := range maps.Clone(r) {
					r[strings.TrimSuffix(strings.TrimPrefix(column, "sum("), ")")] = text
				}
			}
			shared := slices.DeleteFunc(check.report.Columns.Names(), func(column string) bool {
				_, inReport := want[0][column]
				_, inView := got[0][column]
				return !inReport || !inView
			})
			require.NotEmpty(t, shared)
			requireSameRows(t, inOneOrder(want, shared), inOneOrder(got, shared))
		})
	}
}

// overriding returns some pairs, of which those that others also name give way to them.
func overriding(pairs, others []string) []string {
	return append(slices.DeleteFunc(pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return parameters(others...).Has(name)
	}), others...)
}

// callView fills in the arguments that match those of typical.
func (w *world) callView(name string, parameters []string, sql string) string {
	from, to := w.bounds()
	if slices.Contains(parameters, "accounts") { // a report on awards starts with the first of them
		from = stamp(w.begin, nil)
	}
	arguments := map[string]string{
		"from": "FROM_", "to": "TO_", "at": "TO_", "every": "'week'", "timezone": "'America/Sao_Paulo'",
		"cluster": "'b'", "clusters": "[]", "accounts": "[]", "measure": "'billing'",
		"instants": "[" + fmt.Sprint(unix(to)) + "]",
	}
	if parameters != nil {
		name += "(" + query.JoinEach(parameters, func(p string) string { return p + " = " + arguments[p] }) + ")"
	}
	return strings.NewReplacer("FROM_", query.Quote(from), "TO_", query.Quote(to)).
		Replace(strings.ReplaceAll(sql, "VIEW", name))
}

// inOneOrder keeps some columns, puts their times in UTC, and sorts the rows by them.
func inOneOrder(rows []row, names []string) []row {
	rows = keeping(rows, names...)
	for _, r := range rows {
		for name, text := range r {
			if t, err := time.Parse(time.RFC3339, text); err == nil {
				r[name] = stamp(t.Unix(), nil)
			}
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return strings.Compare(a.key(names...), b.key(names...)) })
	return rows
}
