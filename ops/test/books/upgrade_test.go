package books

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// olderRelease closes months as a release would whose catalogue valued a GPU differently.
type olderRelease struct {
	closing.Journal
	catalogue settings.Change
}

func (r olderRelease) Current(ctx context.Context) (*rates.Book, error) {
	book, err := r.Journal.Current(ctx)
	if err != nil {
		return nil, err
	}
	return r.catalogue.Preview(book)
}

func (r olderRelease) Enter(ctx context.Context, kind, source string, event *schemas.SiteEvent) (uint64, error) {
	event.Closing.Edition--
	return r.Journal.Enter(ctx, kind, source, event)
}

// ranFor returns a run of some hours on one GPU, early in a month.
func ranFor(id uint64, user, account string, monthNumber int, hours int64, gpu string) *schemas.Job {
	start := month(monthNumber).Unix() + 3600
	return &schemas.Job{
		Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: id, User: user, Account: account, State: "COMPLETED",
		Submit: start, Start: start, End: start + 3600*hours, Elapsed: 3600 * hours,
		Allocated: "cpu=1,gres/gpu=1,gres/gpu:" + gpu + "=1",
	}
}

func (o office) closeByAccount(books closing.Books, n int) *closing.Draft {
	draft, err := books.Close(o.t.Context(), closing.Request{Month: month(n), Force: true, Now: time.Now()})
	require.NoError(o.t, err)
	o.CatchUp()
	return draft
}

func TestAnUpgradeChangesNoInvoice(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	withT4At := func(rgu int) string {
		return fmt.Sprintf("{currency: CAD, prices: [{per: rgu_hour, amount: 0.1}], "+
			"rgu: {models: [{model: T4, rgu: %d}, {model: L4, rgu: 1}]}}", rgu)
	}
	o.publish(o.applying(withT4At(3)))
	o.Publish("c", ranFor(1, "ada", "chem", 0, 10, "t4"), ranFor(2, "bob", "math", 0, 10, "l4"))
	o.CatchUp()
	catalogue, err := o.applying(withT4At(2))
	require.NoError(t, err)
	o.closeByAccount(closing.Books{Reader: o.books.Reader, Journal: olderRelease{o.books.Journal, catalogue}}, 0)
	invoices := func() []invoice.Invoice {
		all, err := invoice.ReadInvoices(t.Context(), o.books.Reader, nil, administrator)
		require.NoError(t, err)
		return all
	}
	sent := invoices()
	require.Equal(t, []string{"chem,2.00", "math,1.00"}, spell(o.ask(report.Invoices, nil), "payer", "amount"))

	// The database is left as that release had it: with its values, its edition and its views.
	for _, statement := range []string{
		"ALTER TABLE runs UPDATE rgu = 2, hourly_cost = 0.2 WHERE job_id = 1 SETTINGS mutations_sync = 2",
		"ALTER TABLE lookups DELETE WHERE kind = 'edition' SETTINGS mutations_sync = 2",
		fmt.Sprint("INSERT INTO lookups (kind, version) SELECT 'edition', ", schemas.Edition-1),
		"DROP VIEW invoice_lines",
		fmt.Sprintf("CREATE OR REPLACE VIEW schema_version AS SELECT toUInt32(%d) AS format, toUInt32(%d) AS edition, "+
			"toUInt64(1) AS views", schemas.FormatVersion, schemas.Edition-1),
	} {
		require.NoError(t, o.Ledger.Conn().Exec(t.Context(), statement))
	}
	o.Ledger = testbed.Ledger(t, o.database)
	o.CatchUp()
	require.EqualValues(t, schemas.Edition, o.book().Edition, "the upgrade has re-priced the ledger")
	assert.Equal(t, sent, invoices())

	o.Publish("c", ranFor(3, "bob", "math", 0, 5, "l4"))
	o.CatchUp()
	changes := func() []string {
		return spell(o.diff(closing.DiffRequest{Month: month(0), Runs: true}),
			"payer", "cause", "job_id", "cost", "rgu_hours", "carried_to")
	}
	assert.Equal(t, []string{"chem,new release,1,1,10,", "math,late jobs,3,0.5,5,"}, changes())
	carried := o.closeByAccount(o.books, 1).Invoices[0].Lines
	require.Len(t, carried, 1)
	assert.Equal(t, "Change in January 2025: new release, 1", carried[0].Description+", "+carried[0].Amount)

	// Once this release has closed a month, a change of rates is called that again.
	o.publish(o.applying(withT4At(4)))
	o.CatchUp()
	assert.Equal(t, []string{
		"chem,new release,1,1,10,2025-02", "chem,rates,1,1,10,", "math,late jobs,3,0.5,5,2025-02",
	}, changes())
	assert.Equal(t, sent, invoices()[:2])

	t.Run("a change goes to whoever paid for its month, though the site now charges supervisors", func(t *testing.T) {
		o.setPeople(&schemas.Membership{Login: "ada", Person: "Ada", Supervisor: "Prof"})
		o.Publish("c", ranFor(4, "ada", "chem", 2, 20, "l4"))
		o.CatchUp()
		march := closing.Request{Month: month(2), By: schemas.BySupervisor, Force: true, Now: time.Now()}
		draft, err := o.books.Preview(t.Context(), march)
		require.NoError(t, err)
		var totals []string
		for _, in := range draft.Invoices {
			totals = append(totals, fmt.Sprint(in.By, " ", in.Payer, " ", in.Total()))
		}
		assert.Equal(t, []string{"account chem 1", "supervisor Prof 2"}, totals)
	})
}
