package query

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Frame is what the parts of one statement share: its period and calendar, what is known of each cluster,
// and the values that are bound. A report's frame holds values, and a view's holds parameters and subqueries,
// so that the same code builds both.
type Frame struct {
	*statement
	// from and to are the SQL of the period's bounds, as DateTime('UTC'), and zone that of its time zone's name.
	from, to, zone string
	// periods are those that the answer shows. Runs are summed over slices, which are the same or finer.
	periods, slices calendar
	divided         bool
	// period is zero in a view.
	period Period
	// facts is nil in a view.
	facts *Facts
	// prefix keeps the names of its constants apart from those of another frame of the statement.
	prefix string

	// known are all the ledger's slices, and relevant those that may have runs in the period. Without UseSlices both
	// are nil. chosen, if set, is the condition for the rows r of the slices that are to be read.
	known, relevant []Slice
	chosen          string
	definition      uint64
	peopleChanges   func() []PeopleChange
	// boundaries are the times at which sums are cut, from the frame's start to its end, in Unix seconds.
	// cutAtCoverage says that they are also cut where a span of coverage starts or ends.
	boundaries    []int64
	awards        AwardFacts
	cutAtCoverage bool
}

// statement is what frames that derive from one another have in common.
type statement struct {
	constants []constant
	args      []driver.NamedValue
	// joinsMeasurements is set once a selection has joined them.
	joinsMeasurements bool
	// readsPeriod is set once a selection has asked for the runs of the period.
	readsPeriod bool
}

type constant struct{ name, sql string }

// NewFrame returns the frame of a report that shows times in a zone. It has no period until SetPeriod.
func NewFrame(zone *time.Location) *Frame {
	return &Frame{statement: new(statement), zone: Quote(zone.String()), facts: new(Facts)}
}

// SetFacts tells the frame what is known of the ledger. It comes before any selection of runs.
func (f *Frame) SetFacts(facts Facts) {
	if f.facts = &facts; f.known != nil {
		f.definition = RollupDefinition(facts.Measured)
	}
}

// SetPeriod gives the frame its period.
func (f *Frame) SetPeriod(p Period) {
	f.from, f.to = f.Define("period_from", Instant(p.From)), f.Define("period_to", Instant(p.To))
	boundaries := p.Boundaries()
	f.periods, f.divided = f.calendarOf(boundaries), len(boundaries) > 2
	f.slices, f.period = f.periods, p
	f.boundaries = slices.Concat([]int64{p.From.Unix()}, boundaries[1:len(boundaries)-1], []int64{p.To.Unix()})
	f.chooseSlices(p)
}

// Instant spells a time in an expression.
func Instant(t time.Time) string {
	return "toDateTime(" + Quote(t.UTC().Format(time.DateTime)) + ", 'UTC')"
}

// Define gives a name to a value that is the same for every row, and returns the name.
func (f *Frame) Define(name, sql string) string {
	name = f.prefix + name
	if !slices.ContainsFunc(f.constants, func(c constant) bool { return c.name == name }) {
		f.constants = append(f.constants, constant{name, sql})
	}
	return name
}

// Bind returns a placeholder for a user's text, which reaches the server apart from the SQL.
func (s *statement) Bind(text string) string { return bind(s, text, "String") }

// BindList is Bind for a list.
func (s *statement) BindList(texts []string) string {
	return bind(s, append([]string{}, texts...), "Array(String)")
}

func bind[T string | []string](s *statement, value T, sqlType string) string {
	name := "p" + strconv.Itoa(len(s.args))
	s.args = append(s.args, clickhouse.Named(name, value))
	return "{" + name + ":" + sqlType + "}"
}

// Query finishes a statement whose outermost SELECT is given.
func (f *Frame) Query(outermost Clauses) Query {
	var constants []string
	for _, c := range f.constants {
		constants = append(constants, Named(c.sql, c.name))
	}
	outermost.With = append(constants, outermost.With...)
	sql := outermost.String()
	if f.joinsMeasurements && f.facts != nil && !f.facts.FixedSettings {
		// The planner would hash the wide rows of runs in place of the narrow ones of measurements.
		sql += "\nSETTINGS query_plan_join_swap_table = 0"
	}
	return Query{SQL: sql, Args: f.args}
}

// Local shows a time in the frame's zone.
func (f *Frame) Local(time string) string { return "toTimeZone(" + time + ", " + f.zone + ")" }

// periodAt returns the start of the period that holds a time, in the frame's zone.
func (f *Frame) periodAt(time string) string {
	return "toDateTime(" + f.periods.start(f.periods.number(time)) + ", " + f.zone + ")"
}

// numbers returns the array of a calendar's periods that overlap the frame, and some more after them.
func (f *Frame) numbers(c calendar, more int) string {
	return fmt.Sprintf("range(%s, %s + %d)", c.number(f.from), c.number("("+f.to+" - 1)"), 1+more)
}

// since and until return the bounds of one of a calendar's periods, cut to the frame.
func (f *Frame) since(c calendar, number string) string {
	return "greatest(" + c.start(number) + ", toInt64(" + f.from + "))"
}

func (f *Frame) until(c calendar, number string) string {
	return "least(" + c.start(number+" + 1") + ", toInt64(" + f.to + "))"
}

// Periods selects each period: its period_number, its start as period, since and until, which are cut to the
// frame, and period_seconds.
func (f *Frame) Periods() Clauses {
	return Clauses{From: "(SELECT arrayJoin(" + f.numbers(f.periods, 0) + ") AS period_number)", Columns: []string{
		"period_number",
		"toDateTime(" + f.periods.start("period_number") + ", " + f.zone + ") AS period",
		"toDateTime(" + f.since(f.periods, "period_number") + ", 'UTC') AS since",
		"toDateTime(" + f.until(f.periods, "period_number") + ", 'UTC') AS until",
		"toInt64(until) - toInt64(since) AS period_seconds",
	}}
}

// cutAt returns a frame whose slices also start at the times that a SELECT gives in its column `cut`.
func (f *Frame) cutAt(cuts string) *Frame {
	finer := *f
	finer.divided = true
	periodStarts := fmt.Sprintf("arrayMap(n -> %s, %s)", f.periods.start("n"), f.numbers(f.periods, 1))
	starts := Clauses{
		Columns: []string{"arraySort(arrayDistinct(arrayConcat(groupArray(toInt64(cut)), " + periodStarts + ")))"},
		From:    cuts,
		Where:   []string{"cut > " + f.from, "cut < " + f.to},
	}
	finer.slices = searchedCalendar{f.Define("slice_starts", starts.Nested())}
	return &finer
}
