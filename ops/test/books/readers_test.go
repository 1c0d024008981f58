package books

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// In February, each account's only run is Ada's. All but one of the invoices also tell something of Bob's January.
func TestAnAccountsInvoiceTellsNobodyOfAStrangersJobs(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	const prices = "currency: CAD\nprices: [{per: gpu_hour, amount: 1}]\n"
	o.publish(o.applying(prices + "clusters: {new: {timezone: UTC}}"))
	o.setPeople(&schemas.Membership{Login: "ada", Person: "Ada", Supervisor: "Prof"},
		&schemas.Membership{Login: "bob", Person: "Bob", Supervisor: "Other"})
	o.Publish("old", ranFor(1, "bob", "forgotten", 0, 1, "t4"))
	o.Publish("c", ranFor(1, "bob", "credited", 0, 1, "t4"), ranFor(2, "bob", "corrected", 0, 1, "t4"))
	for i, account := range []string{"forgotten", "credited", "corrected", "own"} {
		o.Publish("c", ranFor(uint64(10+i), "ada", account, 1, 30*24, "t4"))
	}
	o.CatchUp()
	o.closeByAccount(o.books, 0)

	require.NoError(t, o.Streams.Forget(t.Context(), "old"))
	o.Publish("c", ranFor(2, "ada", "elsewhere", 0, 1, "t4"))
	_, err := o.books.Credit(t.Context(),
		closing.CreditRequest{Cluster: "c", Job: schemas.JobID{ID: 1, Task: schemas.NoTask}, Reason: "x"})
	require.NoError(t, err)
	o.CatchUp()

	t.Run("a cluster that was not in service is no obstacle", func(t *testing.T) {
		february := closing.Request{Month: month(1), Now: time.Now()}
		_, err := o.books.Close(t.Context(), february)
		require.ErrorContains(t, err, "The ledger has no jobs of new.")
		o.publish(o.applying(prices + "clusters: {new: {timezone: UTC, downtimes: [{until: 2025-03-01}]}}"))
		_, err = o.books.Close(t.Context(), february)
		require.NoError(t, err)
	})
	o.CatchUp()
	for person, want := range map[string][]string{
		"Prof": {"2025-02,elsewhere", "2025-02,own"},
		"Bob":  {"2025-01,corrected", "2025-01,credited", "2025-01,forgotten"},
		"":     nil,
	} {
		viewer := report.Viewer{Person: person, Login: "x"}
		seen, err := view.Ask(t.Context(), o.books.Reader, report.Invoices, nil, viewer)
		require.NoError(t, err)
		assert.Equal(t, want, spell(seen.Rows, "month", "payer"), person)
	}
}
