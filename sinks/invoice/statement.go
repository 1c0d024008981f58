// Package invoice gives each supervisor, account or person a month's usage, as a page
// that stands alone and as a CSV file.
package invoice

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// Position is a place in the two streams: the sequence of a message in each.
type Position = schemas.Position

// Ledger is what statements are computed from.
type Ledger struct {
	Reader *report.Reader
	// Stored waits until the database is current, and returns how far it is.
	Stored func(context.Context) (Position, error)
	// Published returns the end of the streams.
	Published func(context.Context) (Position, error)
}

// Request says which statements to compute.
type Request struct {
	// Month is its first instant, in the statements' zone.
	Month time.Time
	// By is one of Payers.
	By string
	// Filters are those of the usage report. That on By chooses among the statements, and any other narrows them.
	Filters url.Values
	// AsOf names the earlier point at which the ledger stands, if it does, and Then is its time.
	AsOf string
	Then time.Time
}

// Payers are the dimensions by which statements can be made.
var Payers = []string{"account", "supervisor", "person"}

// Reach returns the time [from, to), in Unix seconds, whose runs the statements rest on: the month, and all the time
// so far of the awards that hold in it.
func (r Request) Reach(awards *schemas.Awards) (from, to int64) {
	from, to = r.Month.Unix(), r.end().Unix()
	for _, award := range awards.GetAwards() {
		if award.End > r.Month.Unix() {
			from = min(from, award.Start)
		}
	}
	return from, to
}

// narrowingFilters returns the filters that leave out some of a payer's usage.
func (r Request) narrowingFilters() url.Values {
	filters := url.Values{}
	for name, values := range r.Filters {
		if values = slices.DeleteFunc(slices.Clone(values), isEmpty); name != r.By && len(values) > 0 {
			filters[name] = values
		}
	}
	return filters
}

func isEmpty(text string) bool { return text == "" }

// narrowing says what the statements are confined to, such as "cluster beluga". It is empty for whole ones.
func (r Request) narrowing() string {
	var terms []string
	filters := r.narrowingFilters()
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		terms = append(terms, name+" "+strings.Join(filters[name], ", "))
	}
	return strings.Join(terms, "; ")
}

// Run is the statements of one request, and what they share.
type Run struct {
	Request
	Statements []*Statement
	// Every event up to Stored counts, and none after Published. They are the same
	// unless events kept arriving.
	Stored, Published Position
	At                time.Time

	// Removed are the files of an earlier run that Save took out of the folder.
	Removed []string

	// files has the name of each payer's file, whether or not the request chose that payer.
	files    map[table.Cell]string
	timeline view.Timeline
	// uncovered has a sentence for each cluster that the ledger covers for less than the month.
	uncovered []string
}

// NobodyListed reports whether statements by supervisor or by person found none at all.
func (run *Run) NobodyListed() bool {
	return len(run.Statements) == 1 && run.Statements[0].Total[run.By].Kind == table.KindNull
}

// Statement is one payer's.
type Statement struct {
	Name string
	// File is safe as a file name, lacks an extension, and is this statement's alone.
	File string
	// Total is its row of the usage report.
	Total view.Row

	run                                     *Run
	persons, logins, accounts, days, awards view.Data
}

// Compute works out every statement from a few queries. If the streams move
// meanwhile it starts over, so that all figures are of one position.
func Compute(ctx context.Context, ledger Ledger, request Request) (run *Run, err error) {
	const attempts = 3
	for range attempts {
		run = &Run{Request: request, At: cmp.Or(request.Then, time.Now()).In(request.Month.Location())}
		if run.Stored, err = ledger.Stored(ctx); err != nil {
			return nil, err
		}
		if err = run.compute(ctx, ledger.Reader); err != nil {
			return nil, err
		}
		if len(run.Statements) == 0 {
			return nil, fmt.Errorf("no job that fits ran in %s", request.Month.Format("January 2006"))
		}
		if run.Published, err = ledger.Published(ctx); err != nil || run.Published == run.Stored {
			break
		}
	}
	return run, err
}

// measures are the columns of a statement. Usage adds those that say what they leave out.
const measures = "jobs,cpu_hours,gpu_hours,rgu_hours,billed_rgu_hours,waste"

// answer is a report's rows, and the question that gave them.
type answer struct {
	view.Data
	question *report.Question
}

// ask answers a report, for an administrator and in the statements' zone.
func (run *Run) ask(ctx context.Context, reader *report.Reader, r *report.Report, values url.Values) (answer, error) {
	values.Set("timezone", run.Month.Location().String())
	question, err := reader.Prepare(ctx, r, values, report.Viewer{Everything: true})
	if err != nil {
		return answer{}, err
	}
	result, err := reader.Answer(ctx, question)
	if err != nil {
		return answer{}, err
	}
	data, err := view.Read(result)
	return answer{data, question}, err
}

func (run *Run) compute(ctx context.Context, reader *report.Reader) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	// start begins a query, whose answer is there once the group has finished.
	start := func(r *report.Report, values url.Values) *answer {
		a := new(answer)
		group.Go(func() (err error) {
			*a, err = run.ask(ctx, reader, r, values)
			return err
		})
		return a
	}
	from, to := []string{table.Instant(run.Month)}, []string{table.Instant(run.end())}
	usage := func(fields, every string, by ...string) *answer {
		values := url.Values{
			"from": from, "to": to, "by": append([]string{run.By}, by...), "fields": {fields}, "every": {every},
		}
		maps.Copy(values, run.Filters)
		return start(report.Usage, values)
	}
	totals, persons := usage(measures+","+view.WasteFields, ""), usage(measures, "", "person")
	logins, accounts := usage(measures, "", "person", "user", "cluster"), usage(measures, "", "account", "cluster")
	days := usage("rgu_hours,cpu_hours", "day", "cluster")
	payers := totals
	if run.Filters.Has(run.By) {
		values := run.narrowingFilters()
		maps.Copy(values, url.Values{"from": from, "to": to, "by": {run.By}, "fields": {"jobs"}})
		payers = start(report.Usage, values)
	}
	periods := start(report.Periods,
		url.Values{"from": from, "to": to, "every": {"day"}, "cluster": run.Filters["cluster"]})
	awards := start(report.Allocations, url.Values{"at": {table.Instant(run.asOf())}, "fields": {view.AwardFields}})
	if err := group.Wait(); err != nil {
		return err
	}
	run.timeline = view.Timeline{Periods: periods.Data, Every: "day", Coverage: periods.question.Coverage}
	run.uncovered = periods.question.Uncovered
	personsOf, loginsOf := run.byPayer(persons.Data), run.byPayer(logins.Data)
	accountsOf, daysOf := run.byPayer(accounts.Data), run.byPayer(days.Data)
	awardsOf := run.covering(awards.Data)
	run.nameFiles(slices.Concat(payers.Rows, totals.Rows))
	for _, total := range totals.Rows {
		key := total[run.By]
		run.Statements = append(run.Statements, &Statement{
			Name: run.nameOf(total), File: run.files[key], Total: total, run: run,
			persons: personsOf[key], logins: loginsOf[key], accounts: accountsOf[key], days: daysOf[key],
			awards: awardsOf(accountsOf[key]),
		})
	}
	return nil
}

func (r Request) nameOf(payer view.Row) string { return view.Name(r.By, payer.Filter(r.By)) }

// asOf returns the instant up to which awards are counted: the month's end, or now if that is earlier.
func (run *Run) asOf() time.Time {
	if run.At.Before(run.end()) {
		return run.At
	}
	return run.end()
}

// byPayer groups rows by the payer whose statement they belong to.
func (run *Run) byPayer(data view.Data) map[table.Cell]view.Data {
	groups := map[table.Cell]view.Data{}
	for _, part := range data.Split(run.By) {
		groups[part.Rows[0][run.By]] = part
	}
	return groups
}

// covering returns a function that finds the month's awards that cover some usage.
func (run *Run) covering(allocations view.Data) func(usage view.Data) view.Data {
	byAccount := map[string][]int{}
	for i, award := range allocations.Rows {
		if award.Time("start").Before(run.end()) && award.Time("end").After(run.Month) {
			for _, account := range award.List("accounts") {
				byAccount[account] = append(byAccount[account], i)
			}
		}
	}
	return func(usage view.Data) view.Data {
		covers := map[int]bool{}
		for _, row := range usage.Rows {
			for _, i := range byAccount[row["account"].Text] {
				if cluster := allocations.Rows[i]["cluster"].Text; cluster == "" || cluster == row["cluster"].Text {
					covers[i] = true
				}
			}
		}
		found := view.Data{Columns: allocations.Columns}
		for _, i := range slices.Sorted(maps.Keys(covers)) {
			found.Rows = append(found.Rows, allocations.Rows[i])
		}
		return found
	}
}
