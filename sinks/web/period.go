package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const (
	day = 24 * time.Hour
	// defaultDays is how far back a page looks, from the last instant that the ledger knows of.
	defaultDays = 30
	// A chart has at most usualBars periods, or mostBars if the visitor chooses their length.
	usualBars, mostBars = 125, 750
)

// step is a length of a chart's periods.
type step struct {
	every, adverb string
	about         time.Duration
	// from is how far back a view by this step looks.
	from string
}

var steps = []step{
	{"hour", "Hourly", time.Hour, "48h"}, {"day", "Daily", day, "30d"}, {"week", "Weekly", 7 * day, "26w"},
	{"month", "Monthly", 30 * day, "12mo"}, {"year", "Yearly", 365 * day, "10y"},
}

// period is the time that a page covers.
type period struct {
	from, to time.Time
	every    string
	// uncovered says that the ledger covers none of it.
	uncovered bool
	timeline  func() (view.Timeline, error)
}

// step returns the index of the shortest step, of steps[shortest:], that divides the period into at most so many bars.
func (p period) step(shortest, mostBars int) int {
	i := shortest
	for i < len(steps)-1 && int(p.to.Sub(p.from)/steps[i].about) > mostBars {
		i++
	}
	return i
}

// unit is what a page's figures count.
type unit struct {
	// hours and mean are its columns in usage. held names what is held for those hours.
	hours, mean, held string
	// resource ends the names of the columns of queue and utilization, as in mean_gpus and capacity_gpus.
	resource string
}

var units = []unit{
	{"gpu_hours", "mean_gpus", "GPUs", "gpus"},
	{"rgu_hours", "mean_rgu", "RGUs", "rgu"},
	{"billed_rgu_hours", "mean_billed_rgu", "billed RGUs", "rgu"},
	{"cpu_hours", "mean_cpus", "CPUs", "cpus"},
	{"cost", "mean_rgu", "RGUs", "rgu"},
}

const defaultMeasure = "rgu_hours"

func (u unit) title() string { return view.Title(u.hours) }

// readPeriod reads the period, the unit and the filters from the address.
func (v *pageRequest) readPeriod() error {
	defer func() { v.page.Controls = v.controls() }() // A visitor needs them to correct a wrong parameter.
	measure := strings.ReplaceAll(strings.ToLower(cmp.Or(v.query.Get("measure"), defaultMeasure)), "-", "_")
	i := slices.IndexFunc(units, func(u unit) bool { return u.hours == measure })
	if i < 0 {
		return api.BadRequest("measure: use gpu_hours, rgu_hours, billed_rgu_hours, cpu_hours or cost")
	}
	v.unit = units[i]
	asked := only(v.query, "from", "to", "month", "timezone", "cluster", "every")
	question, err := v.Reader.Prepare(v.ctx, report.Periods, asked, v.viewer)
	if err != nil {
		return err
	}
	from, to := question.From, question.To
	if v.query.Has("month") { // The page's links and its form go by from and to.
		v.query = with(v.query, "month", "", "from", from.Format(time.DateOnly), "to", to.Format(time.DateOnly))
	}
	if !v.query.Has("from") && !v.query.Has("job") && !v.query.Has("array") {
		year, month, date := to.Date()
		if recent := schemas.StartOfDay(year, month, date-defaultDays, question.Zone); recent.After(from) {
			from = recent
		}
	}
	now := time.Now().In(question.Zone).Truncate(time.Second)
	if !v.query.Has("to") && to.Sub(from) <= time.Second && now.After(to) {
		to = now // The ledger ends before the period begins.
	}
	v.filters = with(only(v.query, usageParameters...), "from", table.Instant(from), "to", table.Instant(to),
		"every", "", "measure", "", "top", "")
	v.period = period{from: from, to: to}
	v.chooseStep()
	v.period.timeline = sync.OnceValues(func() (view.Timeline, error) { return v.timeline(v.filters, v.period.every) })
	if !from.Equal(question.From) || !to.Equal(question.To) {
		pinned := only(v.filters, "from", "to", "timezone", "cluster")
		if question, err = v.Reader.Prepare(v.ctx, report.Periods, pinned, v.viewer); err != nil {
			return err
		}
	}
	v.page.Uncovered, v.period.uncovered = question.Uncovered, len(question.Coverage) == 0
	v.page.Lead = fmt.Sprintf("%s to %s, %s", view.Instant(from), view.Instant(to), question.Zone)
	return nil
}

func (v *pageRequest) chooseStep() {
	asked := slices.IndexFunc(steps, func(s step) bool { return strings.EqualFold(s.every, v.query.Get("every")) })
	i := v.period.step(0, usualBars)
	if asked >= 0 {
		i = v.period.step(asked, mostBars)
	}
	if v.period.every = steps[i].every; asked >= 0 && i != asked {
		v.page.Notices = append(v.page.Notices, fmt.Sprintf(
			"A chart has no room for each %s of this period, so it goes by %s.", steps[asked].every, steps[i].every))
	}
}
