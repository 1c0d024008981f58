package books

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// history is a site to which random things happen. Its runs lie in the first three months of 2025.
type history struct {
	*testbed.Pipeline
	t      *testing.T
	random *rand.Rand
	books  closing.Books
	by     string

	// costAtClosing has, for each closed month, each payer's cost in the ledger at that time.
	costAtClosing []map[string]float64
	// lines is every line of every invoice so far.
	lines []view.Row
}

func month(n int) time.Time {
	return time.Date(2025, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC)
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

// The invoices are priced in decimals from each run's record. The ledger's cost, against which they are held here,
// is summed by the database.
func TestInvoicesAddUpToTheCostLessCredits(t *testing.T) {
	for seed, by := range []string{schemas.ByAccount, schemas.BySupervisor} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			h := &history{
				Pipeline: testbed.NewPipeline(t), t: t, random: rand.New(rand.NewPCG(uint64(seed), 1)), by: by,
			}
			h.books = closing.Books{
				Reader:  report.New(h.Ledger.Conn()),
				Journal: settings.Journal{Streams: h.Streams, Book: settings.Follow(h.Streams).Current},
			}
			h.apply()
			h.loadPeople()
			h.importRuns()
			for range 5 {
				steps := []func(){h.importRuns, h.importRuns, h.apply, h.loadPeople, h.undo, h.credit}
				h.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
				if len(h.costAtClosing) == 3 {
					require.NoError(t, h.Streams.Forget(t.Context(), "b"))
				}
				for _, step := range steps {
					step()
				}
				h.CatchUp()
				h.checkDiffs()
				h.close()
				h.checkTotals()
			}
			h.checkDiffs()
			seen := map[string]bool{}
			for _, line := range h.lines {
				seen[line["kind"].Text], seen[line["cause"].Text] = true, true
			}
			assert.Subset(t, slices.Collect(maps.Keys(seen)), []string{
				"credit", "unpriced", "late jobs", "corrections", "rates", "prices", "forgotten cluster",
			}, "the history must have reached each kind of line")
			assert.Equal(t, by == schemas.BySupervisor, seen["people"])
		})
	}
}

func (h *history) book() *rates.Book {
	book, err := h.books.Journal.Current(h.t.Context())
	require.NoError(h.t, err)
	return book
}

func (h *history) publish(change settings.Change, err error) {
	require.NoError(h.t, err)
	_, err = change.Publish(h.t.Context(), h.Streams)
	require.NoError(h.t, err)
}

// importRuns draws from few ids, so that some runs are new and others correct earlier ones.
func (h *history) importRuns() {
	draft := settings.NewDraft(schemas.KindImport, "")
	for _, cluster := range []string{"a", "b"} {
		var jobs []*schemas.Job
		for _, id := range h.random.Perm(80)[:15] {
			submit := month(0).Unix() + int64(id)*86400
			job := &schemas.Job{
				Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: uint64(id + 1), Submit: submit,
				Start: submit + h.random.Int64N(9000), Elapsed: 1 + h.random.Int64N(8*86400),
				Suspended: pick[int64](h, 0, 0, 777), User: pick(h, "ada", "bob", "cy"), Partition: "p",
				Account: pick(h, "chem", "math", ""), State: pick(h, "COMPLETED", "COMPLETED", "NODE_FAIL"),
				Allocated: fmt.Sprint("cpu=", 1+h.random.IntN(9), pick(h, "", ",gres/gpu=1,gres/gpu:t4=1",
					",gres/gpu=3,gres/gpu:t4=3", ",gres/gpu=1,gres/gpu:mystery=1")),
			}
			if job.End = job.Start + job.Elapsed + job.Suspended; h.random.IntN(8) == 0 {
				job.End, job.State = 0, schemas.StateRunning
			}
			jobs = append(jobs, job)
		}
		require.NoError(h.t, draft.PublishRuns(h.t.Context(), h.Streams, cluster, jobs, false))
	}
}

func (h *history) apply() {
	file, err := site.ReadSite(strings.NewReader(fmt.Sprintf(`
currency: CAD
rgu: {models: [{model: T4, rgu: 1.%d}]}
prices:
  - {per: rgu_hour, amount: 0.1%d}
  - {per: rgu_hour, amount: 0.2, since: 2025-02-%02d}
  - {per: cpu_hour, amount: 0.0049, %s}
  - {per: rgu_hour, amount: 0, state: NODE_FAIL}
clusters: {a: {%s}}`, h.random.IntN(100), h.random.IntN(100), 1+h.random.IntN(28),
		pick(h, "cluster: a", "account: chem", "partition: p"), pick(h, "", "gpus: [{type: mystery, model: L4}]"))))
	require.NoError(h.t, err)
	change, _, err := settings.Apply(h.book(), file, "site.yaml")
	h.publish(change, err)
}

func (h *history) loadPeople() {
	people := new(schemas.People)
	for _, login := range []string{"ada", "bob"} {
		for _, n := range h.random.Perm(4)[:1+h.random.IntN(3)] {
			people.Memberships = append(people.Memberships,
				&schemas.Membership{Login: login, Person: login, Supervisor: fmt.Sprint("prof", n)})
		}
	}
	events := []settings.Event{{Site: &schemas.SiteEvent{People: people}}}
	h.publish(settings.Change{Kind: schemas.KindPeopleLoad, Events: events}, nil)
}

// undo spares the first three changes, so that there are always prices and runs.
func (h *history) undo() {
	book := h.book()
	if len(book.History()) == 3 {
		return
	}
	target := pick(h, book.History()[3:]...)
	if !book.Undone(target.Number) && target.Kind != schemas.KindForget && target.Kind != schemas.KindClose {
		h.publish(settings.Undo(book, target.Number))
	}
}

func (h *history) credit() {
	h.CatchUp()
	jobs := h.ask(report.Jobs, url.Values{"fields": {"cluster,job_id,cost"}, "sort": {"-cost"}, "limit": {"50"}})
	job := jobs[len(h.book().Credits)]
	id, err := schemas.ParseJobID(job["job_id"].Text)
	require.NoError(h.t, err)
	given, err := h.books.Credit(h.t.Context(),
		closing.CreditRequest{Cluster: job["cluster"].Text, Job: id, Reason: "x"})
	if err != nil {
		require.ErrorContains(h.t, err, "is credited already")
		return
	}
	var sum decimal.Decimal
	for _, part := range given.Parts {
		if part.By == h.by {
			sum = sum.Add(schemas.Decimal(part.Amount))
		}
	}
	require.Equal(h.t, given.Amount, sum.StringFixed(2))
	require.LessOrEqual(h.t, sum.InexactFloat64(), job.Number("cost")+0.005)
}

func (h *history) ask(asked *report.Report, values url.Values) []view.Row {
	question, err := h.books.Reader.Prepare(h.t.Context(), asked, values, report.Viewer{Everything: true})
	require.NoError(h.t, err)
	return h.rows(h.books.Reader.Answer(h.t.Context(), question))
}

func (h *history) rows(result *table.Table, err error) []view.Row {
	require.NoError(h.t, err)
	data, err := view.Read(result)
	require.NoError(h.t, err)
	return data.Rows
}

func sumBy(rows []view.Row, key, column string) map[string]float64 {
	sums := map[string]float64{}
	for _, row := range rows {
		x, _ := row[column].Float() // NULL is what could not be priced
		sums[row[key].Text] += x
	}
	return sums
}

// cost returns each payer's cost in the ledger, in the months [first, end).
func (h *history) cost(first, end int) map[string]float64 {
	return sumBy(h.ask(report.Usage, url.Values{
		"from": {table.Instant(month(first))}, "to": {table.Instant(month(end))}, "by": {h.by}, "fields": {"cost"},
	}), h.by, "cost")
}

var payers = []string{"", "chem", "math", "prof0", "prof1", "prof2", "prof3"}

func (h *history) close() {
	n := len(h.costAtClosing)
	h.costAtClosing = append(h.costAtClosing, h.cost(n, n+1))
	_, err := h.books.Close(h.t.Context(), closing.Request{Month: month(n), By: h.by, Force: true, Now: time.Now()})
	require.NoError(h.t, err)
	h.CatchUp()
	lines := h.ask(report.InvoiceLines, nil)
	require.Equal(h.t, h.lines, append([]view.Row(nil), lines[:len(h.lines)]...), "an earlier invoice has changed")
	h.lines = lines
}

func (h *history) checkTotals() {
	owed, book := h.cost(0, len(h.costAtClosing)), h.book()
	for _, credit := range book.Credits {
		for _, part := range credit.Parts {
			if part.By == h.by && !book.Undone(credit.Change) {
				owed[part.Payer] -= schemas.Decimal(part.Amount).InexactFloat64()
			}
		}
	}
	invoiced, ofLines := sumBy(h.ask(report.Invoices, nil), "payer", "amount"), sumBy(h.lines, "payer", "amount")
	for _, payer := range payers {
		lines := len(view.Data{Rows: h.lines}.Where("payer", payer).Rows)
		require.InDelta(h.t, owed[payer], invoiced[payer], 0.005*float64(lines)+1e-6, "payer %q", payer)
		require.InDelta(h.t, ofLines[payer], invoiced[payer], 1e-6, "a total is the sum of its lines")
	}
}

// checkDiffs holds the causes, and the runs behind them, against the change in the ledger's cost.
func (h *history) checkDiffs() {
	for n, before := range h.costAtClosing {
		now := h.cost(n, n+1)
		for _, ofRuns := range []bool{false, true} {
			changes, _, err := h.books.Diff(h.t.Context(), closing.DiffRequest{Month: month(n), Runs: ofRuns})
			explained := sumBy(h.rows(changes, err), "payer", "cost")
			for _, payer := range payers {
				require.InDelta(h.t, now[payer]-before[payer], explained[payer], 1e-6, "month %d, payer %q", n, payer)
			}
		}
	}
}
