package report_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// fullWorld is a world with something for every report to show: arrays, chains, runs with two models, caps, shares,
// awards, and a hole in the coverage of b. edit, if set, changes its runs before they are stored.
func fullWorld(s *site, seed int, edit func(*world)) *world {
	w := drawWorld(s, seed)
	for i, r := range w.runs {
		if i%4 == 0 { // few tasks, so that some run again
			r.Job.ArrayId, r.Job.Task = pick[uint64](w, 2000, 2001), new(pick[uint32](w, 0, 1, 2))
		}
		if gpus := orZero(r.GPUs); i%5 == 0 && gpus == 2 && r.RGU != nil {
			r.GPUModel, r.RGU = "A100-SXM4-40GB + V100", new(6.)
			r.GPUParts = `{"models": ["A100-SXM4-40GB", "V100"], "gpus": [1, 1], "rgu": [4, 2]}`
		}
	}
	for i := range uint64(6) {
		link := ranFor(1000+i, w.begin+int64(i+2)*day, hour)
		link.Version.High, link.Job.Format, link.Job.ResubmitOf = 1, schemas.Format_FORMAT_OAR, (999+i)*min(i, 1)
		w.runs = append(w.runs, link)
	}
	shares := &schemas.Snapshot{Since: 1, Associations: &schemas.Associations{Associations: w.associations()}}
	for _, r := range w.runs {
		r.Job.SetTraits(r.Job.Traits() | schemas.TraitReportsReservation)
	}
	if edit != nil {
		edit(w)
	}
	w.store()
	const limits = "limits: [{name: any, max_running: 1, node: {cpus: 12, gpus: 4}, nodes_per_user: 1}]"
	w.configure("a", "{domain: north, groups: [{group: chem, cores: 10}], "+limits+"}", nodes(1, "n[1-9]"), shares)
	w.configure("b", limits, &schemas.Snapshot{Since: 1, Weights: &schemas.Weights{Partitions: []*schemas.Partition{
		{Name: "gpu", Weights: []*schemas.Weight{{Tres: "cpu", Value: 1}, {Tres: "gres/gpu", Value: 2200}}},
	}}})
	w.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{
		{Name: "lab", Start: w.begin, End: w.end + 30*day, Resource: "rgu", Years: 3},
		{Name: "lab", Start: w.begin, End: w.end, Resource: "gpu", Billed: true, Years: 1},
		{Name: "other", Cluster: "a", Start: w.begin + 9*day, End: w.end, Resource: "cpu", Years: 1},
	}}})
	w.writeRest("a", &schemas.Batch{
		Scrape:  &schemas.Scrape{AtMs: w.end * 1000, CoveredFrom: w.begin},
		Rejects: []*schemas.Reject{{Source: "jobs.txt", Line: 2, Reason: "no id"}},
	})
	w.writeRest("a", &schemas.Batch{Outages: []*schemas.Outage{
		outage(down, "n1", w.begin+3*day, w.begin+9*day), outage(reserved, "n[1-3]", w.begin+8*day, w.begin+12*day),
		outage(listed, "", w.begin, w.end),
	}})
	w.cover("b", w.begin, w.begin+20*day+hour)
	w.scraped("b", w.begin+31*day, w.end)
	return w
}

// viewers are a student, a supervisor who also runs jobs, and a login that is unlisted at first.
var viewers = []report.Viewer{{Person: "Bob"}, {Person: "Prof B"}, {Login: "cy"}}

func (w *world) visibleTo(viewer report.Viewer) []*run {
	return w.only(func(r *run) bool {
		person, parts := w.owner(r)
		return person == viewer.Person || parts[viewer.Person] > 0 || person == null && r.Job.User == viewer.Login
	})
}

// eachReport runs a subtest for each report of the catalogue that meets a condition.
func eachReport(t *testing.T, applies func(*report.Report) bool, test func(*testing.T, *report.Report)) {
	chosen := slices.DeleteFunc(report.Reports(), func(asked *report.Report) bool { return !applies(asked) })
	require.NotEmpty(t, chosen)
	for _, asked := range chosen {
		t.Run(asked.Name, func(t *testing.T) { test(t, asked) })
	}
}

var hasSQL = (*report.Report).HasSQL

// takes returns the condition that a report has SQL and all of some parameters.
func takes(names ...string) func(*report.Report) bool {
	return func(asked *report.Report) bool {
		return asked.HasSQL() && !slices.ContainsFunc(names, func(name string) bool {
			_, found := asked.Parameter(name)
			return !found
		})
	}
}

// bounds returns the period of typical, which cuts through runs at both ends.
func (w *world) bounds() (from, to string) {
	return stamp(w.begin+day+90, nil), stamp(w.end-day-90, nil)
}

// typical returns parameters with which any report has rows in a full world, and those of some more that it takes.
func (w *world) typical(asked *report.Report, more ...string) []string {
	from, to := w.bounds()
	pairs := append([]string{"from=" + from, "to=" + to, "at=" + to, "timezone=America/Sao_Paulo"}, more...)
	if cluster, _ := asked.Parameter("cluster"); cluster.Type == report.TypeText {
		pairs = append(pairs, "cluster=b")
	}
	return slices.DeleteFunc(pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !takes(name)(asked)
	})
}

// inFull is typical, with every column that the report has but for the dimensions, which come with `by`.
func (w *world) inFull(asked *report.Report, more ...string) []string {
	return w.typical(asked, append(more, "fields="+strings.Join(allFields(asked), ","))...)
}

func allFields(asked *report.Report) []string {
	fields := asked.Columns.Names()
	if by, _ := asked.Parameter("by"); by.Type == report.TypeList {
		fields = slices.DeleteFunc(fields, func(name string) bool { return slices.Contains(by.Choices, name) })
	}
	return fields
}

// broadly is inFull, but of a report with dozens of measures it takes a part that depends on the world's seed.
// Analysing them all takes ClickHouse seconds, and the builder treats them alike.
func (w *world) broadly(asked *report.Report, more ...string) []string {
	const fewMeasures, parts = 40, 10
	isMeasure := func(name string) bool {
		_, found := columns.FindMeasure(name)
		return found
	}
	all := allFields(asked)
	fields := slices.DeleteFunc(slices.Clone(all), isMeasure)
	if len(all)-len(fields) <= fewMeasures {
		return w.inFull(asked, more...)
	}
	for i, name := range all {
		if isMeasure(name) && (i%parts == w.seed%parts || name == "rgu_hours") {
			fields = append(fields, name)
		}
	}
	return w.typical(asked, append(more, "fields="+strings.Join(fields, ","))...)
}

// requireSameRows wants the same cells in the same order. Sums may differ in their last digits.
func requireSameRows(t *testing.T, want, got []row) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.ElementsMatch(t, slices.Collect(maps.Keys(want[i])), slices.Collect(maps.Keys(got[i])))
		for column, text := range want[i] {
			if text != got[i][column] && !near(want[i].number(column), got[i].number(column)) {
				require.Equal(t, text, got[i][column], "%s in %v", column, got[i])
			}
		}
	}
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(math.Abs(a), 1) }

// keeping returns the rows with only some columns.
func keeping(rows []row, names ...string) []row {
	kept := make([]row, len(rows))
	for i, r := range rows {
		kept[i] = maps.Clone(r)
		maps.DeleteFunc(kept[i], func(name, _ string) bool { return !slices.Contains(names, name) })
	}
	return kept
}
