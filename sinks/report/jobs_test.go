package report_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func idOf(r *run) string { return strconv.FormatUint(r.Job.JobId, 10) }

func TestJobSeriesEqualsPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q := w.question("")
		whole, clipped := sheet{}, sheet{}
		for _, r := range w.runs {
			person, _ := w.owner(r)
			seconds, ran := r.ranIn(q.span)
			hours := func(seconds float64) figures {
				f := figures{
					"elapsed": seconds, "rgu_hours": unknown, "wasted_rgu_hours": unknown, "unmeasured_rgu_hours": 0,
				}
				for column := range f {
					if rate, isHours := r.rates()[column]; isHours && r.RGU != nil {
						f[column] = rate * seconds / hour
					}
				}
				if r.utilization == nil && orZero(r.RGU) > 0 {
					f["wasted_rgu_hours"] = unknown
				}
				return f
			}
			if ran {
				clipped[idOf(r)+"|"+person] = hours(seconds)
			}
			if ran || q.overlap(r.Job.Submit, r.Until) > 0 || r.Job.Submit >= q.from && r.Job.Submit < q.to {
				whole[idOf(r)+"|"+person] = hours(float64(r.Elapsed()))
			}
		}
		requireSheet(t, whole, w.ask(report.Jobs, q.pairs("with=person")...), "job_id", "person")
		requireSheet(t, clipped, w.ask(report.Jobs, q.pairs("with=person", "clip=true", "ran=true")...), "job_id",
			"person")
	})
}

func TestPagesGiveEachRunOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(newSite(t), 4)
	for _, sort := range []string{"", "-rgu_hours", "name", "-person"} {
		pairs := []string{"from=2018-01-01", "to=2020-01-01", "fields=job_id,rgu_hours,cursor", "sort=" + sort}
		all := w.ask(report.Jobs, pairs...)
		require.Len(t, all, len(w.runs))
		var paged []row
		for after := ""; len(paged) < len(all); after = paged[len(paged)-1]["cursor"] {
			page := w.ask(report.Jobs, append(pairs, "limit=190", "after="+after)...)
			require.NotEmpty(t, page)
			paged = append(paged, page...)
		}
		assert.Equal(t, all, paged, sort)
		if sort == "-rgu_hours" { // cmp puts NaN below every number
			assert.True(t, slices.IsSortedFunc(all, func(a, b row) int {
				return cmp.Compare(b.number("rgu_hours"), a.number("rgu_hours"))
			}))
		}
	}
}

func TestFindingJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	plain, task, textTask := ranFor(7, start, hour), ranFor(12, start, hour), ranFor(0, start, hour)
	plain.Job.Name, plain.Notes = "Fine-Tune 100%", schemas.NoteNoRates
	task.Job.ArrayId, task.Job.Task = 10, new(uint32(1))
	textTask.Job.ArrayId, textTask.Job.Task = 10, new(uint32(2))
	s.write(plain, task, textTask)
	for pair, want := range map[string][]string{
		"job=7,12": {"7|NULL", "12|1"}, "job=10_2": {"10|2"}, "job=7+0": {"7|NULL"}, "job=10.1": {"12|1"},
		"job=7,10_1,10_2,10_3": {"7|NULL", "12|1", "10|2"},
		"array=10":             {"12|1", "10|2"}, "name=tune 100%": {"7|NULL"}, "note=no_rates": {"7|NULL"},
	} {
		assert.Equal(t, want, keysOf(s.ask(report.Jobs, pair, "fields=job_id,task_id"), "job_id", "task_id"), pair)
	}
	many := "job=7"
	for id := range 5000 {
		many += "," + strconv.Itoa(90_000_000+id)
	}
	assert.Len(t, s.ask(report.Jobs, many, "limit=10"), 1)
	for _, parameter := range report.Jobs.Parameters {
		if parameter.Name == "fields" {
			pairs := []string{"limit=1"}
			for _, field := range parameter.Choices {
				pairs = append(pairs, "fields="+field)
			}
			assert.Subset(t, parameter.Choices, slices.Collect(maps.Keys(s.ask(report.Jobs, pairs...)[0])))
		}
	}
}

func TestViewersSeeOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(newSite(t), 5)
	q := w.question("")
	for _, viewer := range viewers {
		visible := w.visibleTo(viewer)
		requireSheet(t, w.usage(visible, q.periods(), "user"),
			w.as(viewer).ask(report.Usage, q.pairs("by=user", "with=overbilling")...), "period", "user")
		var ids []string
		for _, r := range visible {
			ids = append(ids, idOf(r))
		}
		assert.ElementsMatch(t, ids, keysOf(w.as(viewer).ask(report.Jobs, "fields=job_id", "limit=1000"), "job_id"))
	}
	bob := w.as(report.Viewer{Person: "Bob"})
	assert.Empty(t, bob.ask(report.Jobs, "person=Ada", "person=(unknown)"))
	assert.Empty(t, bob.ask(report.Usage, "supervisor=Prof B"))
	assert.Empty(t, w.as(report.Viewer{}).ask(report.Jobs))
}
