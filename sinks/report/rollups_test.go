package report_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// watchedConn keeps the last query that it passed on for rows of any shape, which is the one that gave an answer.
type watchedConn struct {
	driver.Conn
	last string
	// before, if set, runs ahead of the next such query.
	before func()
}

func (c *watchedConn) Query(ctx context.Context, sql string, args ...any) (driver.Rows, error) {
	if before := c.before; before != nil {
		c.before = nil
		before()
	}
	c.last = sql
	return c.Conn.Query(ctx, sql, args...)
}

// source says what an answer was summed from.
type source string

const (
	fromRuns    source = "runs"
	fromBoth    source = "rollups and runs"
	fromRollups source = "rollups"
)

func (c *watchedConn) source() source {
	switch {
	case !strings.Contains(c.last, "FROM rollups"):
		return fromRuns
	case strings.Contains(c.last, "FROM runs AS r FINAL"):
		return fromBoth
	}
	return fromRollups
}

// requireLiveAnswer wants a report's answer to be that of its own SQL, which reads no rollup. It returns its source.
func (s *site) requireLiveAnswer(asked *report.Report, pairs ...string) source {
	s.t.Helper()
	conn := &watchedConn{Conn: s.reader.Conn()}
	reader := report.New(conn)
	question, err := reader.Prepare(s.t.Context(), asked, parameters(pairs...), s.viewer)
	require.NoError(s.t, err)
	require.NotContains(s.t, question.SQL, "rollups")
	result, err := reader.Answer(s.t.Context(), question)
	require.NoError(s.t, err)
	s.t.Log(asked.Name, pairs, s.viewer, "from", conn.source())
	if answered := s.read(result); conn.last != question.SQL {
		requireSameRows(s.t, s.rows(question.Query), answered)
	}
	return conn.source()
}

func (s *site) requireFrom(want source, asked *report.Report, pairs ...string) {
	s.t.Helper()
	require.Equal(s.t, want, s.requireLiveAnswer(asked, pairs...))
}

func (s *site) rollUp(zone *time.Location) {
	s.t.Helper()
	require.NoError(s.t, s.ledger.BuildRollups(s.t.Context(), zone, 1))
}

func (s *site) exec(statement string) {
	s.t.Helper()
	require.NoError(s.t, s.ledger.Conn().Exec(s.t.Context(), statement))
}

// rolledWorld is a world of several months, in which the people change only in the first.
func rolledWorld(s *site, seed int) *world {
	w := drawWorld(s, seed)
	w.end += 80 * day
	for id := range uint64(600) {
		w.runs = append(w.runs, w.randomRun(id+1000))
	}
	for _, r := range w.runs {
		if r.RGU != nil && r.Job.Submit > w.begin+50*day { // the first months have no prices
			r.HourlyCost = new(*r.RGU / 10)
		}
	}
	mixed := ranFor(2000, w.begin, day)
	mixed.GPUs, mixed.RGU, mixed.GPUModel = new(2.), new(6.), "A100-SXM4-40GB + V100"
	mixed.GPUParts = `{"models": ["A100-SXM4-40GB", "V100"], "gpus": [1, 1], "rgu": [4, 2]}`
	running := ranFor(2001, w.end-day, hour)
	running.cluster, running.Job.End, running.Job.State, running.Reach = "b", 0, "RUNNING", schemas.LatestTime
	w.runs = append(w.runs, mixed, running)
	w.store()
	w.cover("a", w.begin-30*day, w.end+30*day)
	w.scraped("b", w.begin+hour, w.end)
	return w
}

func TestRollupsAnswerAsRunsDo(t *testing.T) {
	t.Parallel()
	for seed, name := range []string{"Australia/Lord_Howe", "America/Sao_Paulo"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			zone, err := schemas.LoadZone(name)
			require.NoError(t, err)
			w := rolledWorld(newSite(t), seed)
			year, month, _ := time.Unix(w.begin, 0).Date()
			monthStart := func(n int) int64 { return schemas.StartOfDay(year, month+time.Month(n), 1, zone).Unix() }
			w.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{
				{Name: "lab", Start: monthStart(1), End: w.end + 99*day, Resource: "rgu", Years: 1},
				{Name: "lab", Start: w.begin + 5, End: monthStart(3), Resource: "gpu", Billed: true, Years: 1},
			}}})
			w.rollUp(zone)

			months := []string{
				"from=" + stamp(monthStart(1), nil), "to=" + stamp(monthStart(4), nil), "timezone=" + name,
			}
			used := func(s *site, asked *report.Report, pairs ...string) {
				t.Helper()
				require.NotEqual(t, fromRuns, s.requireLiveAnswer(asked, pairs...))
			}
			used(w.site, report.Overview, append(months, "every=week", "with=means")...)
			used(w.site, report.Usage, append(months, "every=month", "by=supervisor,state")...)
			used(w.site, report.Usage, append(months, "every=day", "by=gpu_model", "account=lab_gpu")...)
			used(w.site, report.Usage, append(months, "every=month", "by=account", "fields=cost")...)
			used(w.site, report.Queue, append(months, "every=week", "by=gpu_model")...)
			used(w.site, report.Allocations, "timezone="+name)
			used(w.as(viewers[seed]), report.Usage, "by=person")
			used(w.site, report.Usage, "supervisor=Prof B", "with=means")

			for _, viewer := range viewers {
				w.as(viewer).requireLiveAnswer(report.Usage, "by=qos")
			}
			for _, filter := range []string{"supervisor=Prof*", "supervisor=(unknown),Prof B", "person=Bob"} {
				w.requireLiveAnswer(report.Usage, "by=qos", filter)
			}

			// Any period in any zone may be cut where the rollups are not, and is then read live in part or in whole.
			for _, every := range []string{"", "hour", "day", "week", "month", "year"} {
				asked := w.question(every).pairs()
				w.requireLiveAnswer(report.Usage, append(asked, "with=means",
					"by="+pick(w, "cluster", "gpu_model", "account,gpu_model", "user,state", "supervisor"))...)
			}
			w.requireLiveAnswer(report.Overview, w.question("day").pairs("gpu-model=(unknown),V100")...)
			w.requireLiveAnswer(report.Jobs, append(months, "limit=5", "sort="+pick(w, "", "-")+"submit_time")...)
		})
	}
}

func TestEveryReportIsTheSameWithRollups(t *testing.T) {
	t.Parallel()
	w := fullWorld(newSite(t), 7, nil)
	w.rollUp(time.UTC)
	eachReport(t, takes("timezone"), func(t *testing.T, asked *report.Report) {
		pairs := slices.DeleteFunc(w.typical(asked, "limit=20"), func(pair string) bool {
			return strings.HasPrefix(pair, "from=") // it would cut a cell of every slice
		})
		w.in(t).requireLiveAnswer(asked, pairs...)
	})
}

func TestRollupsAreLeftWhereTheyLackSomething(t *testing.T) {
	t.Parallel()
	w := rolledWorld(newSite(t), 0)
	w.rollUp(time.UTC)
	w.requireFrom(fromRollups, report.Usage, "cluster=a")
	w.requireFrom(fromBoth, report.Usage, "cluster=b") // it has a run that grows with each scrape
	w.requireFrom(fromBoth, report.Usage, "cluster=a", "fields=cost")
	w.requireFrom(fromRuns, report.Usage, "by=qos")
	w.requireFrom(fromRuns, report.Usage, "partition=gpu")
	w.requireFrom(fromRuns, report.Usage, "fields=node_hours")
	w.requireFrom(fromRuns, report.Usage, "tres=license/a.b")
}

// interrupted runs a step that fails when it writes a row that breaks a condition. That leaves the database as a kill
// at that point would.
func (s *site) interrupted(table, condition string, step func() error) {
	s.t.Helper()
	s.exec(fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT alive CHECK %s", table, condition))
	require.ErrorContains(s.t, step(), "alive")
	s.exec(fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT alive", table))
}

func TestRollupsAreNeverStale(t *testing.T) {
	t.Parallel()
	address := testbed.ClickHouse(t)
	w := rolledWorld(siteAt(t, clickhouse.Config{URL: address}), 0)
	ctx := t.Context()
	viewing := *w.site
	viewing.reader = report.New(testbed.Ledger(t,
		clickhouse.Config{URL: withSettings(t, address, "readonly=1")}).Conn())
	ofA := []string{"cluster=a", "by=account", "every=month"}
	check := func(want source) {
		t.Helper()
		viewing.requireFrom(want, report.Usage, ofA...)
	}
	change := uint64(0)
	importOne := func() error {
		return w.ledger.Write(ctx, func(rows schemas.RowWriter) error {
			r, stamp := ranFor(3000+change, w.begin, day), stampOf("a")
			r.Key, stamp.Change = r.Job.Key(), change
			rows.Run(stamp, &r.Run)
			return nil
		})
	}
	build := func() error { return w.ledger.BuildRollups(ctx, time.UTC, 1) }
	check(fromRuns)
	w.rollUp(time.UTC)
	check(fromRollups)

	t.Log("a write ends before its mark, a build comes between, and the message is delivered again")
	change++
	w.interrupted("slice_marks", "mark = 0", importOne)
	w.rollUp(time.UTC)
	require.NoError(t, importOne())
	check(fromBoth)

	t.Log("a build ends before its survey")
	w.interrupted("slice_surveys", "mark = 0", build)
	check(fromBoth)
	w.rollUp(time.UTC)
	check(fromRollups)

	t.Log("a deletion ends before its last mark, and finds no rows when it is made again")
	w.interrupted("slice_marks", "mark = 0", func() error { return w.ledger.DeleteChange(ctx, change) })
	w.rollUp(time.UTC)
	check(fromBoth)
	require.NoError(t, w.ledger.DeleteChange(ctx, change))
	w.rollUp(time.UTC)
	check(fromRollups)

	t.Log("a measurement comes after its run")
	i := slices.IndexFunc(w.runs, func(r *run) bool {
		return r.cluster == "a" && r.utilization == nil && r.Start != 0 && r.Until > r.Start+day && orZero(r.RGU) > 0
	})
	w.writeRest("a", &schemas.Batch{Measurements: []*schemas.Measurement{{
		Submit: w.runs[i].Key.Submit, KeyId: w.runs[i].Key.ID, KeyTask: w.runs[i].Key.Task,
		GpuUtilization: &schemas.Statistic{Mean: 0.5},
	}}})
	check(fromBoth)
	w.rollUp(time.UTC)

	t.Log("a rollup is replaced between the plan and the query")
	conn := &watchedConn{Conn: w.ledger.Conn(), before: func() {
		change++
		require.NoError(t, importOne())
		w.rollUp(time.UTC)
	}}
	reader := report.New(conn)
	question, err := reader.Prepare(ctx, report.Usage, parameters(ofA...), administrator)
	require.NoError(t, err)
	result, err := reader.Answer(ctx, question)
	require.NoError(t, err)
	requireSameRows(t, w.rows(question.Query), w.read(result))
	require.Equal(t, fromRuns, conn.source())

	t.Log("a cluster is forgotten")
	require.NoError(t, w.ledger.Forget(ctx, "a", 1))
	require.Empty(t, w.sql("SELECT month FROM rollups WHERE cluster = 'a'"))
	w.requireFrom(fromBoth, report.Usage, "by=cluster")
}
