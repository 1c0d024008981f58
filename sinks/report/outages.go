package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Outages lists when nodes were down or reserved.
var Outages = register(&Report{
	Name: "outages", Summary: "When nodes were down, in maintenance or reserved", Audience: Administrators,
	Help:     "These are the scheduler's node events and reservations. sluice utilization sums them.",
	Examples: []string{"outages --from 30d", "outages --cluster beluga --kind maintenance"},
	Parameters: slices.Concat(periodParameters, []Parameter{clusterParameter, {
		Name: "kind", Type: TypeList, Help: "only these kinds", Choices: []string{"down", "maintenance", "reserved"},
	}}, orderParameters("cluster, then since")),
	Columns: columns.Set{
		clusterColumn,
		column("kind", columns.Text, "`down` for a node event, and `maintenance` or `reserved` for a reservation."),
		column("name", columns.Text, "The node, or the reservation."),
		column("since", columns.Time, "Its start."),
		column("until", columns.Time, "Its end or, while it lasts, how far it is known to."),
		column("nodes", columns.Text, "The nodes that it takes."),
		column("reason", columns.Text, "A node's state, and the reason that was given for it."),
	},
	build: func(ctx context.Context, q *request) query.Clauses {
		q.noteClustersWithout(ctx, "outage_records", noOutages)
		q.From, q.To = q.instant("from"), q.instant("to")
		q.requireOrder()
		listed := q.listView("outages", "cluster", "since", "name", "kind")
		if !q.From.IsZero() {
			listed.Where = append(listed.Where, "r.until > "+query.Instant(q.From))
		}
		if !q.To.IsZero() {
			listed.Where = append(listed.Where, "r.since < "+query.Instant(q.To))
		}
		return listed
	},
})

// readOutageGaps returns the covered part of the period for which the ledger lacks the outages, and whether it has
// them for any other.
func (q *request) readOutageGaps(ctx context.Context) (gaps query.Coverage, someListed bool) {
	gaps = q.Coverage.Unlisted(selectFacts[query.OutageListing](ctx, q, query.OutageListings))
	return gaps, gaps.Duration() < q.Coverage.Duration()
}

// readUnclearReservations returns, for each cluster, the part of the period from the first to the last reservation
// that runs may or may not have been in. It says so in a note.
func (q *request) readUnclearReservations(ctx context.Context) (unclear query.Coverage) {
	asked := q.clone()
	asked.frame.SetFacts(q.facts)
	asked.frame.SetPeriod(q.period)
	all := selectFacts[query.Span](ctx, q, asked.frame.Query(asked.runs("gpu_model").UnclearReservations()))
	for _, span := range query.Coverage(all).Within(q.From, q.To) {
		if n := len(unclear); n == 0 || unclear[n-1].Cluster != span.Cluster {
			unclear = append(unclear, span)
		} else if span.Until.After(unclear[n-1].Until) {
			unclear[n-1].Until = span.Until
		}
	}
	for _, span := range unclear {
		q.Notes = append(q.Notes, fmt.Sprintf("Runs of %s do not say whether they were in the reservations from %s "+
			"to %s. Import them again with sacct's Reservation column.",
			span.Cluster, table.Instant(span.Since), table.Instant(span.Until)))
	}
	return unclear
}

func (q *request) noteOutageGaps(gaps query.Coverage) {
	for _, gap := range gaps {
		q.Notes = append(q.Notes, fmt.Sprintf("The ledger has no node events of %s from %s to %s.",
			gap.Cluster, table.Instant(gap.Since), table.Instant(gap.Until)))
	}
}
