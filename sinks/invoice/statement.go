// Package invoice lays out statements and invoices, each as a page that stands alone and as a CSV file. A statement is
// a month's usage as the ledger has it now. An invoice is what package closing charged for it.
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
	// Currency is that of the site's prices. Without one, statements have no cost.
	Currency string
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

// Batch is the statements of one request, and what they share.
type Batch struct {
	Request
	Statements []*Statement
	// Every event up to Stored counts, and none after Published. They are the same
	// unless events kept arriving.
	Stored, Published Position
	At                time.Time

	// Removed are the outdated files that Save took out of the folder.
	Removed []string

	// files has the name of each payer's file, whether or not the request chose that payer.
	files    map[table.Cell]string
	timeline view.Timeline
	// uncovered has a sentence for each cluster that the ledger covers for less than the month.
	uncovered []string
}

// NobodyListed reports whether statements by supervisor or by person found none at all.
func (batch *Batch) NobodyListed() bool {
	return len(batch.Statements) == 1 && batch.Statements[0].Total[batch.By].Kind == table.KindNull
}

// Statement is one payer's.
type Statement struct {
	Name string
	// File is safe as a file name, lacks an extension, and is this statement's alone.
	File string
	// Total is its row of the usage report.
	Total view.Row

	batch                                   *Batch
	persons, logins, accounts, days, awards view.Data
}

// Compute works out every statement from a few queries. If the streams move
// meanwhile it starts over, so that all figures are of one position.
func Compute(ctx context.Context, ledger Ledger, request Request) (batch *Batch, err error) {
	const attempts = 3
	for range attempts {
		batch = &Batch{Request: request, At: cmp.Or(request.Then, time.Now()).In(request.Month.Location())}
		if batch.Stored, err = ledger.Stored(ctx); err != nil {
			return nil, err
		}
		if err = batch.compute(ctx, ledger.Reader.ForOnePage()); err != nil {
			return nil, err
		}
		if len(batch.Statements) == 0 {
			return nil, fmt.Errorf("no job that fits ran in %s", request.Month.Format("January 2006"))
		}
		if batch.Published, err = ledger.Published(ctx); err != nil || batch.Published == batch.Stored {
			break
		}
	}
	return batch, err
}

// usualMeasures are the columns of every statement. Usage adds those that say what they leave out.
const usualMeasures = "jobs,cpu_hours,gpu_hours,rgu_hours,billed_rgu_hours,waste"

// ifPriced returns some columns at a site that has prices, and otherwise none.
func (r Request) ifPriced(columns ...string) []string {
	if r.Currency == "" {
		return nil
	}
	return columns
}

func (batch *Batch) compute(ctx context.Context, reader *report.Reader) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	// start begins a query, whose answer is there once the group has finished.
	start := func(r *report.Report, values url.Values) *view.Answer {
		a := new(view.Answer)
		values.Set("timezone", batch.Month.Location().String())
		group.Go(func() (err error) {
			*a, err = view.Ask(ctx, reader, r, values, report.Viewer{Everything: true})
			return err
		})
		return a
	}
	from, to := []string{table.Instant(batch.Month)}, []string{table.Instant(batch.end())}
	usage := func(fields, every string, by ...string) *view.Answer {
		values := url.Values{
			"from": from, "to": to, "by": append([]string{batch.By}, by...), "fields": {fields}, "every": {every},
		}
		maps.Copy(values, batch.Filters)
		return start(report.Usage, values)
	}
	measures := strings.Join(append([]string{usualMeasures}, batch.ifPriced("cost")...), ",")
	totals, logins := usage(measures+","+view.WasteFields, ""), usage(measures, "", "person", "user", "cluster")
	// No statement has a table by its own dimension, and an account's logins tell which awards cover it.
	persons, accounts := new(view.Answer), logins
	if batch.By != "person" {
		persons = usage(measures, "", "person")
	}
	if batch.By != "account" {
		accounts = usage(measures, "", "account", "cluster")
	}
	days := usage("rgu_hours,cpu_hours", "day", "cluster")
	payers := totals
	if batch.Filters.Has(batch.By) {
		values := batch.narrowingFilters()
		maps.Copy(values, url.Values{"from": from, "to": to, "by": {batch.By}, "fields": {"jobs"}})
		payers = start(report.Usage, values)
	}
	periods := start(report.Periods,
		url.Values{"from": from, "to": to, "every": {"day"}, "cluster": batch.Filters["cluster"]})
	awards := start(report.Allocations, url.Values{"at": {table.Instant(batch.asOf())}, "fields": {view.AwardFields}})
	if err := group.Wait(); err != nil {
		return err
	}
	batch.timeline = view.Timeline{Periods: periods.Data, Every: "day", Coverage: periods.Question.Coverage}
	batch.uncovered = periods.Question.Uncovered
	personsOf, loginsOf := batch.byPayer(persons.Data), batch.byPayer(logins.Data)
	accountsOf, daysOf := batch.byPayer(accounts.Data), batch.byPayer(days.Data)
	awardsOf := batch.covering(awards.Data)
	batch.nameFiles(slices.Concat(payers.Rows, totals.Rows))
	for _, total := range totals.Rows {
		key := total[batch.By]
		batch.Statements = append(batch.Statements, &Statement{
			Name: batch.nameOf(total), File: batch.files[key], Total: total, batch: batch,
			persons: personsOf[key], logins: loginsOf[key], accounts: accountsOf[key], days: daysOf[key],
			awards: awardsOf(accountsOf[key]),
		})
	}
	return nil
}

func (r Request) nameOf(payer view.Row) string { return view.Name(r.By, payer.Filter(r.By)) }

// asOf returns the instant up to which awards are counted: the month's end, or now if that is earlier.
func (batch *Batch) asOf() time.Time {
	if batch.At.Before(batch.end()) {
		return batch.At
	}
	return batch.end()
}

// byPayer groups rows by the payer whose statement they belong to.
func (batch *Batch) byPayer(data view.Data) map[table.Cell]view.Data {
	groups := map[table.Cell]view.Data{}
	for _, part := range data.Split(batch.By) {
		groups[part.Rows[0][batch.By]] = part
	}
	return groups
}

// covering returns a function that finds the month's awards that cover some usage. An award covers its accounts in any
// letter case, and lists each in lower case too.
func (batch *Batch) covering(allocations view.Data) func(usage view.Data) view.Data {
	byAccount := map[string][]int{}
	for i, award := range allocations.Rows {
		if award.Time("start").Before(batch.end()) && award.Time("end").After(batch.Month) {
			for _, account := range award.List("accounts") {
				byAccount[account] = append(byAccount[account], i)
			}
		}
	}
	return func(usage view.Data) view.Data {
		covers := map[int]bool{}
		for _, row := range usage.Rows {
			for _, i := range byAccount[strings.ToLower(row["account"].Text)] {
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
