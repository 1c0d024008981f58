package web

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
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
	// defaultLast is how far back a page looks, from the last instant that the ledger knows of.
	defaultLast = "30d"
	// A chart has at most usualBars periods, or mostBars if the visitor chooses their length.
	usualBars, mostBars = 125, 750
)

// step is a length of a chart's periods.
type step struct {
	every, adverb string
	about         time.Duration
}

var steps = []step{
	{"hour", "Hourly", time.Hour}, {"day", "Daily", day}, {"week", "Weekly", 7 * day},
	{"month", "Monthly", 30 * day}, {"quarter", "Quarterly", 91 * day}, {"year", "Yearly", 365 * day},
}

// period is the time that a page covers.
type period struct {
	from, to time.Time
	every    string
	// adjustable says that the page has a period, even if it could not be read. charted says that it has bars too.
	adjustable, charted bool
	// lastMonth says that it was asked for as month=last.
	lastMonth bool
	// uncovered says that the ledger covers none of it.
	uncovered bool
	timeline  func() (view.Timeline, error)
}

// bars returns about how many times a step fits into the period.
func (p period) bars(s step) int { return int(p.to.Sub(p.from) / s.about) }

// step returns the index of the shortest step, of steps[shortest:], that divides the period into at most so many bars.
func (p period) step(shortest, mostBars int) int {
	i := shortest
	for i < len(steps)-1 && p.bars(steps[i]) > mostBars {
		i++
	}
	return i
}

// isMonth reports whether the period is one month of the calendar.
func (p period) isMonth() bool {
	return !p.from.IsZero() && p.from.Equal(monthStart(p.from, 0)) && p.to.Equal(monthStart(p.from, 1))
}

// monthStart returns the start of the month that is some months after that of an instant.
func monthStart(t time.Time, months time.Month) time.Time {
	return schemas.StartOfDay(t.Year(), t.Month()+months, 1, t.Location())
}

var lengthOfTime = regexp.MustCompile(`^(\d{1,4})(h|d|w|mo|y)$`)

// startOfLast returns the start of a length of time, such as 7d, before an end. It is on the hour, or at the start of
// a day for any longer unit, so that the first bar is whole.
func startOfLast(length string, end time.Time) (time.Time, error) {
	parts := lengthOfTime.FindStringSubmatch(length)
	if parts == nil {
		return end, api.BadRequest("last: give a length of time in h, d, w, mo or y, such as 30d")
	}
	count, _ := strconv.Atoi(parts[1])
	start := schemas.CountBack(end, count, parts[2])
	if parts[2] == "h" {
		return start.Add(-time.Duration(60*start.Minute()+start.Second()) * time.Second), nil
	}
	return schemas.StartOfDay(start.Year(), start.Month(), start.Day(), end.Location()), nil
}

// withoutPeriod returns a page's parameters less those that choose a time, or that hold only for that time.
func withoutPeriod(query url.Values) url.Values {
	return with(query, "from", "", "to", "", "last", "", "month", "", "every", "", "after", "")
}

func overAllHistory(query url.Values) url.Values {
	all := withoutPeriod(query)
	all.Set("from", "")
	return all
}

// readPeriod reads the period, the unit and the filters from the address.
func (v *pageRequest) readPeriod() (err error) {
	v.period.adjustable = true
	if v.unit, err = parseUnit(v.query.Get("measure")); err != nil {
		return err
	}
	from, to, err := v.readBounds()
	if err != nil {
		return err
	}
	v.period.from, v.period.to = from, to
	v.filters = with(only(v.query, usageParameters...), "from", table.Instant(from), "to", table.Instant(to),
		"last", "", "every", "", "measure", "", "top", "")
	v.chooseStep()
	v.period.timeline = sync.OnceValues(func() (view.Timeline, error) { return v.timeline(v.filters, v.period.every) })
	pinned := only(v.filters, "from", "to", "timezone", "cluster")
	question, err := v.Reader.Prepare(v.ctx, report.Periods, pinned, v.viewer)
	if err != nil {
		return err
	}
	v.page.Uncovered, v.period.uncovered = question.Uncovered, len(question.Coverage) == 0
	if v.page.Lead = fmt.Sprintf("%s to %s", view.Instant(from), view.Instant(to)); v.period.isMonth() {
		v.page.Lead = from.Format("January 2006")
	}
	v.page.Lead += ", " + question.Zone.String()
	return nil
}

// readBounds works out the period. Unless the address gives its end, that is the last instant that the ledger knows
// of, and both last and month=last count back from there.
func (v *pageRequest) readBounds() (from, to time.Time, err error) {
	asked := only(v.query, "from", "to", "month", "timezone", "cluster", "every")
	if v.period.lastMonth = v.query.Get("month") == "last"; v.period.lastMonth {
		asked.Del("month")
	}
	question, err := v.Reader.Prepare(v.ctx, report.Periods, asked, v.viewer)
	if err != nil {
		return from, to, err
	}
	from, to = question.From, question.To.In(question.Zone)
	switch now := time.Now().In(question.Zone).Truncate(time.Second); {
	case v.query.Has("last") && (v.query.Has("from") || v.query.Has("month")):
		err = api.BadRequest("last: give it, or from, or month")
	case v.period.lastMonth && v.query.Has("from"):
		err = api.BadRequest("month: give it, or from")
	case v.query.Has("month"):
		if v.period.lastMonth {
			from, to = monthStart(to, -1), monthStart(to, 0)
		}
		// The page's links and its form go by from and to.
		v.query = with(v.query, "month", "", "from", from.Format(time.DateOnly), "to", to.Format(time.DateOnly))
	case !v.query.Has("from"):
		var recent time.Time
		recent, err = startOfLast(cmp.Or(v.query.Get("last"), defaultLast), to)
		if v.query.Has("last") || recent.After(from) { // The default starts no earlier than the ledger.
			from = recent
		}
	case !v.query.Has("to") && to.Sub(from) <= time.Second && now.After(to):
		to = now // The ledger ends before the period begins.
	}
	return from, to, err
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
