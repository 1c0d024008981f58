package report_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

var everyPeriod = []string{"", "hour", "day", "week", "month", "year"}

func TestUsageEqualsPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for _, every := range everyPeriod {
			q, by := w.question(every), w.dimensions()
			got := w.ask(report.Usage, q.pairs("by="+strings.Join(by, ","), "with=overbilling")...)
			requireSheet(t, w.usage(w.runs, q.periods(), by...), got, append([]string{"period"}, by...)...)
			assert.True(t, slices.IsSortedFunc(got, func(a, b row) int {
				return int(unix(a["period"]) - unix(b["period"]))
			}))
		}

		q := w.question(pick(w, "hour", "day"))
		got := w.sql(`SELECT period, account, count() AS jobs, sum(cpu_hours) AS cpu_hours,
				sum(unknown_gpu_hours) AS unknown_gpu_hours
			FROM usage(from = '%s', to = '%s', every = '%s', timezone = '%s') GROUP BY ALL`,
			stamp(q.from, q.zone), stamp(q.to, nil), q.every, q.zone)
		requireSheet(t, w.usage(w.runs, q.periods(), "account").keeping("jobs", "cpu_hours", "unknown_gpu_hours"), got,
			"period", "account")
	})
}

func TestOverviewEqualsPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q := w.question(pick(w, "day", "hour"))
		want := sheet{}
		for _, chart := range []string{"cluster", "gpu_model", "account", "user", "state"} {
			periods := []span{{q.from, q.to, null}}
			if chart == "cluster" || chart == "gpu_model" {
				periods = q.periods()
			}
			for key, f := range w.usage(w.runs, periods, chart).keeping("jobs", "rgu_hours", "unknown_gpu_hours",
				"uncounted_jobs") {
				want[chart+"|"+key] = f
			}
		}
		requireSheet(t, want, w.ask(report.Overview, q.pairs()...), "chart", "period", "name")

		top := slices.DeleteFunc(w.ask(report.Overview, q.pairs("top=1")...),
			func(r row) bool { return r["chart"] != "user" })
		q.every = ""
		assert.Equal(t, keysOf(w.ask(report.Usage, q.pairs("by=user", "sort=-rgu_hours", "limit=1")...), "user"),
			keysOf(top, "name"))
	})
}

func TestFilters(t *testing.T) {
	t.Parallel()
	w := newWorld(newSite(t), 3)
	q := w.question("")
	person := func(r *run) string { name, _ := w.owner(r); return name }
	for filter, keep := range map[string]func(*run) bool{
		"cluster=b":                func(r *run) bool { return r.cluster == "b" },
		"account=lab_gpu, lab_cpu": func(r *run) bool { return r.Job.Account != "other" },
		"user=" + w.awkwardLogin:   func(r *run) bool { return r.Job.User == w.awkwardLogin },
		"group=(none)":             func(r *run) bool { return r.Job.Group == "" },
		"state=timeout":            func(r *run) bool { return r.Job.State == "TIMEOUT" },
		"gpu_model=v100":           func(r *run) bool { return r.GPUModel == "V100" },
		"gpu-model=(unknown)":      func(r *run) bool { return r.RGU == nil },
		"person=Ada":               func(r *run) bool { return person(r) == "Ada" },
		"listed=true":              func(r *run) bool { return person(r) != null },
	} {
		question, err := w.prepare(report.Usage, q.pairs(filter, "with=overbilling")...)
		require.NoError(t, err)
		want := w.usage(w.only(keep), q.periods())
		requireSheet(t, want, w.rows(question.Query), "period")
		if strings.HasPrefix(filter, "user") {
			requireSheet(t, want, w.rows(query.Query{SQL: question.String()}), "period")
		}
	}

	bySupervisor := w.usage(w.runs, q.periods(), "supervisor")
	label := q.periods()[0].label
	requireSheet(t, sheet{label: bySupervisor[label+"|Prof, A"]},
		w.ask(report.Usage, q.pairs("supervisor=Prof, A", "with=overbilling")...), "period")

	unlisted := w.usage(w.only(func(r *run) bool { return person(r) == null }), q.periods(), "cluster", "user")
	requireSheet(t, unlisted.keeping("jobs", "rgu_hours"), w.ask(report.Unlisted, q.pairs()...), "period", "cluster",
		"user")

	var hours float64
	for _, r := range w.runs {
		seconds, _ := r.ranIn(q.span)
		hours += seconds / hour * one(strings.Contains(r.Job.Allocated, "license"))
	}
	got := w.ask(report.Usage, q.pairs("tres=license/a.b", "fields=mean_cpus")...)[0]
	requireFigure(t, 7*hours, got, "tres_license_a_b_hours")
	requireFigure(t, got.number("cpu_hours")*hour/q.seconds(), got, "mean_cpus")
}

func TestDaysOnWhichTheClocksChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(ranFor(1, unix("2025-03-08T00:00:00-05:00"), 72*hour),
		ranFor(2, unix("2025-11-01T00:00:00-04:00"), 72*hour))
	assert.Equal(t, []string{
		"2025-03-08T00:00:00-05:00|24", "2025-03-09T00:00:00-05:00|23", "2025-03-10T00:00:00-04:00|24",
		"2025-03-11T00:00:00-04:00|1",
		"2025-11-01T00:00:00-04:00|24", "2025-11-02T00:00:00-04:00|25", "2025-11-03T00:00:00-05:00|23",
	}, keysOf(s.ask(report.Usage, "every=day", "timezone=America/Montreal"), "period", "gpu_hours"))
	assert.Equal(t, slices.Repeat([]string{"1"}, 144),
		keysOf(s.ask(report.Usage, "every=hour", "timezone=America/Montreal"), "gpu_hours"))
	assert.Equal(t, []string{"25"},
		keysOf(s.ask(report.Usage, "from=2025-11-02", "to=2025-11-03", "timezone=America/Montreal"), "gpu_hours"))
}

func TestUsageColumnsComeInOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	question, err := s.prepare(report.Usage, "by=user,cluster")
	require.NoError(t, err)
	result, err := s.reader.Table(t.Context(), question.Query)
	require.NoError(t, err)
	rows, err := result.Collect()
	require.NoError(t, err)
	assert.Empty(t, rows)
	assert.Equal(t, []string{
		"period", "user", "cluster", "jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours",
		"unknown_gpu_hours",
		"unknown_billed_gpu_hours", "uncounted_jobs", "billing_hours", "uncounted_cpu_jobs", "unbilled_jobs",
	}, result.Columns)
}

// The index on reach picks a part that holds only the open report. FINAL must
// still meet the ended one, whichever was written first.
func TestSupersededReportNeverResurfaces(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.exec("SYSTEM STOP MERGES runs")
	defer s.exec("SYSTEM START MERGES runs")
	start := unix("2025-01-10")
	reports := func(id uint64) (open, ended *run) {
		open, ended = ranFor(id, start+int64(id), hour), ranFor(id, start+int64(id), day)
		open.Job.End, open.Job.State, open.Reach, ended.Version.High = 0, schemas.StateRunning, start+300*day, 1
		return open, ended
	}
	open, ended := reports(1)
	s.write(open)
	s.write(ended)
	open, ended = reports(2)
	s.write(ended)
	s.write(open)
	stillOpen, _ := reports(3)
	s.write(stillOpen)
	s.writeRest("a", &schemas.Batch{Scrape: &schemas.Scrape{AtMs: unix("2025-06-11") * 1000}})

	for _, from := range []string{"from=2025-01-20", "from=2025-06-01"} {
		assert.Equal(t, []string{"3"}, keysOf(s.ask(report.Jobs, from), "job_id"))
	}
	assert.Equal(t, []string{"1|240"}, keysOf(s.ask(report.Usage, "from=2025-06-01"), "jobs", "gpu_hours"))
	assert.Equal(t, []string{"3"},
		keysOf(s.sql("SELECT job_id FROM ledger WHERE reach >= toDateTime('2025-06-01', 'UTC')"), "job_id"))
}

func TestFaultyParameters(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, c := range []struct {
		report      *report.Report
		name, pairs string
	}{
		{report.Usage, "by", "by=name"}, {report.Usage, "every", "every=day'"},
		{report.Usage, "every", "every=day&every=week"}, {report.Usage, "timezone", "timezone=Mars/Olympus"},
		{report.Usage, "from", "from=soon"}, {report.Usage, "to", "from=2025-02-01&to=2025-02-01"},
		{report.Usage, "sort", "sort=1;DROP"}, {report.Usage, "limit", "limit=-1"},
		{report.Usage, "listed", "listed=maybe"}, {report.Usage, "tres", "tres=license/a.b,license/a-b"},
		{report.Usage, "viewer", "viewer=root"}, {report.Usage, "fields", "fields=version()"},
		{report.Jobs, "job", "job=1 OR 1"}, {report.Jobs, "array", "array=x"}, {report.Jobs, "after", "after=x"},
		{report.Jobs, "after", "sort=name&after=submit_time.0.0000000000000000.1.1.-1.0.a"},
		{report.Usage, "user", "user=" + strings.Repeat("ada,", 10_000)},
		{report.FairShareHistory, "every", "every=hour&from=2025-01-01&to=2026-01-01"},
	} {
		_, err := s.prepare(c.report, strings.Split(c.pairs, "&")...)
		var fault *report.ParameterError
		require.ErrorAs(t, err, &fault, c.pairs)
		assert.Equal(t, c.name, fault.Name)
	}
}

func TestEveryReportAnswersOnAnEmptyLedger(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	eachReport(t, hasSQL, func(t *testing.T, asked *report.Report) {
		if rows := s.in(t).ask(asked); asked.Audience != report.Everyone {
			assert.Empty(t, rows)
		}
	})
}
