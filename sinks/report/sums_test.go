package report_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func isHours(c columns.Column) bool { return c.Unit == columns.Hours }

func isHoursOrMean(c columns.Column) bool {
	m, found := columns.FindMeasure(c.Name)
	return isHours(c) || found && m.Kind == columns.Mean
}

// sumOf adds up some of a report's columns. As in SQL, it skips NULL.
func sumOf(asked *report.Report, adds func(columns.Column) bool, rows []row) figures {
	sums := figures{}
	for _, c := range asked.Columns {
		for _, r := range rows {
			if x := r.number(c.Name); adds(c) && !math.IsNaN(x) {
				sums[c.Name] += x
			}
		}
	}
	return sums
}

func requireSameSums(t *testing.T, whole, parts figures, how string) {
	t.Helper()
	require.NotEmpty(t, whole)
	for name, want := range whole {
		assert.True(t, near(want, parts[name]), "%s: %s is %v, and its parts make %v", how, name, want, parts[name])
	}
}

func TestPartsAddUpToTheWhole(t *testing.T) {
	t.Parallel()
	w := fullWorld(newSite(t), 8, nil)
	hasSums := func(adds func(columns.Column) bool, parameters ...string) func(*report.Report) bool {
		return func(asked *report.Report) bool {
			return takes(parameters...)(asked) && slices.ContainsFunc(asked.Columns, adds)
		}
	}
	t.Run("dimensions", func(t *testing.T) {
		eachReport(t, hasSums(isHoursOrMean, "by"), func(t *testing.T, asked *report.Report) {
			by, _ := asked.Parameter("by")
			sum := func(dimensions ...string) figures {
				pairs := w.broadly(asked, "every=month", "by="+strings.Join(dimensions, ","))
				return sumOf(asked, isHoursOrMean, w.in(t).ask(asked, pairs...))
			}
			whole := sum()
			if asked == report.Utilization { // which has no row for the runs without GPUs when it is by model
				delete(whole, "mean_cpus")
			}
			for dimensions := range slices.Chunk(by.Choices, 4) {
				requireSameSums(t, whole, sum(dimensions...), strings.Join(dimensions, ","))
			}
		})
	})
	t.Run("periods", func(t *testing.T) {
		eachReport(t, hasSums(isHours, "from", "every"), func(t *testing.T, asked *report.Report) {
			sum := func(every string) figures {
				pairs := w.broadly(asked, "every="+every)
				if asked == report.Usage { // so that each measure is added up once
					pairs = w.inFull(asked, "every="+every)
				}
				return sumOf(asked, isHours, w.in(t).ask(asked, pairs...))
			}
			requireSameSums(t, sum("year"), sum("day"), "by day")
		})
	})
	t.Run("supervisors", func(t *testing.T) {
		divides := func(asked *report.Report) bool { // Supervisors only choose among the awards.
			return asked != report.Allocations && hasSums(isHoursOrMean, "supervisor")(asked)
		}
		eachReport(t, divides, func(t *testing.T, asked *report.Report) {
			var parts []row
			for _, supervisor := range []string{"Prof, A", "Prof B", report.FilterUnknown} {
				parts = append(parts, w.in(t).ask(asked, w.broadly(asked, "supervisor="+supervisor)...)...)
			}
			whole := w.in(t).ask(asked, w.broadly(asked)...)
			requireSameSums(t, sumOf(asked, isHoursOrMean, whole), sumOf(asked, isHoursOrMean, parts), "filtered")
		})
	})
	t.Run("the jobs behind a total", func(t *testing.T) {
		for _, filter := range []string{"supervisor=Prof, A", "account=other"} {
			jobs := w.in(t).ask(report.Jobs, w.inFull(report.Jobs, filter, "ran=true", "clip=true")...)
			total := w.in(t).ask(report.Usage, w.inFull(report.Usage, filter)...)
			requireSameSums(t, sumOf(report.Jobs, isHours, jobs), sumOf(report.Usage, isHours, total), filter)
		}
	})
}

// makeKnown gives a run every figure.
func makeKnown(r *run) {
	r.GPUs, r.RGU, r.Billing = cmp.Or(r.GPUs, new(1.)), cmp.Or(r.RGU, new(2.)), cmp.Or(r.Billing, new(uint64(9)))
	r.BilledGPUs, r.BilledRGU = new(orZero(r.GPUs)*2), new(*r.RGU*2)
	r.RequestedGPUs, r.Job.CpuSeconds, r.utilization = new(uint32(*r.GPUs)), new(float64(r.Elapsed())), new(0.25)
	r.GPUModel = cmp.Or(r.GPUModel, "V100") // so that no omission moves it to another row
	if r.Job.Requested = "cpu=3"; r.Start == 0 {
		r.utilization = nil
	}
}

// omissions are the ways in which a record can lack a figure.
var omissions = []func(*run){
	func(r *run) { r.CPUs, r.Job.Requested = nil, "" },
	func(r *run) { r.GPUs, r.RequestedGPUs, r.RGU, r.BilledGPUs, r.BilledRGU = nil, nil, nil, nil, nil },
	func(r *run) { r.RGU, r.BilledRGU = nil, nil },
	func(r *run) { r.Billing, r.BilledGPUs, r.BilledRGU = nil, nil, nil },
	func(r *run) { r.NodeCount = nil },
	func(r *run) { r.MemMiB = nil },
	func(r *run) { r.Job.CpuSeconds = nil },
	func(r *run) { r.utilization = nil },
}

// Wherever a total falls short of that of a ledger that knows every figure, it must be NULL or say so.
// Each omission is in a login and a group of its own, so that none can cover for another.
func TestEachTotalStatesWhatItLeftOut(t *testing.T) {
	t.Parallel()
	build := func(omit bool) *world {
		return fullWorld(newSite(t), 9, func(w *world) {
			for i, r := range w.runs {
				makeKnown(r)
				kind := i / 4 % len(omissions)
				r.Job.User, r.Job.Group = string(rune('a'+kind)), string(rune('a'+kind))
				if omit && i%3 == 0 && r.GPUParts == "" {
					omissions[kind](r)
				}
			}
		})
	}
	known, lacking := build(false), build(true)
	hasTotals := func(asked *report.Report) bool { return len(totalsOf(asked)) > 0 && asked.HasSQL() }
	eachReport(t, hasTotals, func(t *testing.T, asked *report.Report) {
		var more, keys []string
		if by, _ := asked.Parameter("by"); slices.Contains(by.Choices, "user") {
			more = []string{"by=user"}
		}
		for _, c := range asked.Columns {
			if c.Unit == columns.ID || slices.Contains(rowKeys, c.Name) {
				keys = append(keys, c.Name)
			}
		}
		pairs, short := known.inFull(asked, more...), 0
		if asked == report.Overview || asked == report.Unlisted { // whose measures are those of usage
			pairs = known.broadly(asked, more...)
		}
		truth := byKey(known.in(t).ask(asked, pairs...), keys...)
		for _, r := range lacking.in(t).ask(asked, pairs...) {
			for _, c := range totalsOf(asked) {
				want, found := truth[r.key(keys...)]
				if found && r[c.Name] != "" && !near(want.number(c.Name), r.number(c.Name)) {
					short++
					require.True(t, r[c.Name] == null || statesALack(asked, c, r), "%s in %v", c.Name, r)
				}
			}
		}
		assert.Positive(t, short, "no total was touched")

		first := totalsOf(asked)[0]
		alone := lacking.in(t).ask(asked, lacking.typical(asked, "fields="+first.Name)...)
		for _, name := range first.LeftOut {
			assert.Contains(t, alone[0], name, "a total brings what it leaves out")
		}
	})
}

// rowKeys are the columns, other than ids, that tell the rows of a report apart.
var rowKeys = append(columns.Dimensions.Names(),
	"period", "at", "chart", "name", "award", "resource", "policy", "per", "capped")

// totalsOf returns a report's amounts, other than those that say what others leave out.
func totalsOf(asked *report.Report) columns.Set {
	return slices.DeleteFunc(slices.Clone(asked.Columns), func(c columns.Column) bool {
		isAmount := isHoursOrMean(c) || c.Unit == columns.Years || c.LeftOut != nil && c.Unit != columns.Share
		return !isAmount || columns.IsLeftOut(c.Name) || strings.Contains(c.Name, "uncounted_") ||
			asked == report.Awards
	})
}

func statesALack(asked *report.Report, c columns.Column, r row) bool {
	return slices.ContainsFunc(asked.Columns.Pick(c.LeftOut...), func(lack columns.Column) bool {
		if lack.LeftOut != nil { // a mean comes with its hours, and those with what they leave out
			return statesALack(asked, lack, r)
		}
		return r.number(lack.Name) > 0
	})
}
