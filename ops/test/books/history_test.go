package books

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// history is a site to which random things happen. Its runs lie in the first three months of 2025.
type history struct {
	office
	random *rand.Rand
	by     string

	// costAtClosing has, for each closed month, each payer's cost in the ledger at that time.
	costAtClosing []map[string]float64
	// owed is what each payer should have been charged in all, by the ledger at the last closing.
	owed map[string]float64
	// lines is every line of every invoice so far.
	lines []view.Row
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

// The invoices are priced in decimals from each run's record. The ledger's cost, against which they are held here,
// is summed by the database.
func TestInvoicesAddUpToTheCostLessCredits(t *testing.T) {
	for seed, by := range []string{schemas.ByAccount, schemas.BySupervisor} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			h := &history{office: newOffice(t), random: rand.New(rand.NewPCG(uint64(seed), 1)), by: by}
			h.apply()
			h.loadPeople()
			h.importRuns()
			for range 4 {
				steps := []func(){h.importRuns, h.importRuns, h.apply, h.loadPeople, h.undo}
				h.random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
				if len(h.costAtClosing) == 2 {
					require.NoError(t, h.Streams.Forget(t.Context(), "b"))
				}
				for _, step := range steps {
					step()
				}
				h.CatchUp()
				h.checkInvoices()
				h.credit()
				costs := h.costs()
				h.checkDiffs(costs)
				h.close(costs)
			}
			h.CatchUp()
			h.checkInvoices()
			seen := map[string]bool{}
			for _, line := range h.lines {
				seen[line["kind"].Text], seen[line["cause"].Text] = true, true
				if line["price"].Text == "0.00" {
					assert.Contains(t, line["description"].Text, "state NODE_FAIL", "a line says why it is free")
				}
			}
			assert.Subset(t, slices.Collect(maps.Keys(seen)), []string{
				"credit", "unpriced", "late jobs", "corrections", "rates", "prices", "forgotten cluster",
			}, "the history must have reached each kind of line")
			assert.Equal(t, by == schemas.BySupervisor, seen["people"])
		})
	}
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
	h.publish(h.applying(fmt.Sprintf(`
currency: CAD
rgu: {models: [{model: T4, rgu: 1.%d}]}
prices:
  - {per: rgu_hour, amount: 0.1%d}
  - {per: rgu_hour, amount: 0.2, since: 2025-02-%02d}
  - {per: cpu_hour, amount: 0.0049, %s}
  - {per: rgu_hour, amount: 0, state: NODE_FAIL}
clusters: {a: {%s}}`, h.random.IntN(100), h.random.IntN(100), 1+h.random.IntN(28),
		pick(h, "cluster: a", "account: chem", "partition: p"), pick(h, "", "gpus: [{type: mystery, model: L4}]"))))
}

func (h *history) loadPeople() {
	var rows []*schemas.Membership
	for _, login := range []string{"ada", "bob"} {
		for _, n := range h.random.Perm(4)[:1+h.random.IntN(3)] {
			rows = append(rows, &schemas.Membership{Login: login, Person: login, Supervisor: fmt.Sprint("prof", n)})
		}
	}
	h.setPeople(rows...)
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

func sumBy(rows []view.Row, key, column string) map[string]float64 {
	sums := map[string]float64{}
	for _, row := range rows {
		x, _ := row[column].Float() // NULL is what could not be priced
		sums[row[key].Text] += x
	}
	return sums
}

// costs returns each payer's cost in the ledger, in each closed month and in the next.
func (h *history) costs() (byMonth []map[string]float64) {
	months := len(h.costAtClosing) + 1
	usage := view.Data{Rows: h.ask(report.Usage, url.Values{
		"from": {table.Instant(month(0))}, "to": {table.Instant(month(months))}, "every": {"month"},
		"by": {h.by}, "fields": {"cost"},
	})}
	for n := range months {
		byMonth = append(byMonth, sumBy(usage.Where("period", table.Instant(month(n))).Rows, h.by, "cost"))
	}
	return byMonth
}

var payers = []string{"", "chem", "math", "prof0", "prof1", "prof2", "prof3"}

func (h *history) close(costs []map[string]float64) {
	n, book := len(h.costAtClosing), h.book()
	_, err := h.books.Close(h.t.Context(), closing.Request{Month: month(n), By: h.by, Force: true, Now: time.Now()})
	require.NoError(h.t, err)
	h.costAtClosing, h.owed = append(h.costAtClosing, costs[n]), map[string]float64{}
	for _, ofMonth := range costs {
		for payer, cost := range ofMonth {
			h.owed[payer] += cost
		}
	}
	for _, credit := range book.Credits {
		for _, part := range credit.Parts {
			if part.By == h.by && !book.Undone(credit.Change) {
				h.owed[part.Payer] -= schemas.Decimal(part.Amount).InexactFloat64()
			}
		}
	}
}

// checkInvoices holds the invoices against what was owed at the last closing, whatever has happened since.
func (h *history) checkInvoices() {
	lines := h.ask(report.InvoiceLines, nil)
	require.Equal(h.t, h.lines, append([]view.Row(nil), lines[:len(h.lines)]...), "an earlier invoice has changed")
	h.lines = lines
	invoiced, ofLines := sumBy(h.ask(report.Invoices, nil), "payer", "amount"), sumBy(lines, "payer", "amount")
	for _, payer := range payers {
		rounding := 0.005 * float64(len(view.Data{Rows: lines}.Where("payer", payer).Rows))
		require.InDelta(h.t, h.owed[payer], invoiced[payer], rounding+1e-6, "payer %q", payer)
		require.InDelta(h.t, ofLines[payer], invoiced[payer], 1e-6, "a total is the sum of its lines")
	}
}

// checkDiffs holds the causes, or in turn the runs behind them, against the change in the ledger's cost.
func (h *history) checkDiffs(now []map[string]float64) {
	for n, before := range h.costAtClosing {
		request := closing.DiffRequest{Month: month(n), Runs: (n+len(now))%2 == 0}
		explained := sumBy(h.diff(request), "payer", "cost")
		for _, payer := range payers {
			require.InDelta(h.t, now[n][payer]-before[payer], explained[payer], 1e-6, "month %d, payer %q", n, payer)
		}
	}
}
