package report

import (
	"context"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas"
)

// Periods lists the periods of a chart, those without usage too.
var Periods = &Report{
	Name: "periods", Summary: "The hours, days, weeks, months or years into which reports divide a period", Audience: Everyone,
	Parameters: slices.Concat(periodParameters, []Parameter{everyParameter, clusterParameter}),
	build: func(ctx context.Context, q *request) string {
		q.settlePeriod(ctx)
		return "SELECT period, " + q.local("p.since") + " AS since, " + q.local("p.until") + " AS until FROM " + q.byPeriod("periods") + " AS p ORDER BY period"
	},
}

// Weights is the timeline of every resource's weight.
var Weights = &Report{
	Name: "billing-weights", Summary: "The timeline of all billing weights", Audience: Everyone, Parameters: []Parameter{clusterParameter},
	build: func(_ context.Context, q *request) string {
		return "SELECT * FROM billing_weights AS r WHERE " + q.matching("cluster") + " ORDER BY cluster, since, partition, tres"
	},
}

// Rejects lists the records that could not be read. They may be anybody's.
var Rejects = &Report{
	Name: "rejects", Summary: "The records that could not be read, the latest first", Audience: Administrators,
	Parameters: []Parameter{clusterParameter, {Name: "limit", Type: TypeCount, Help: "at most this many rows (default: all)"}},
	build: func(_ context.Context, q *request) string {
		return "SELECT received, cluster, source, line, reason, record FROM rejects AS r WHERE " + q.matching("cluster") +
			" ORDER BY received DESC, cluster, source, line" + q.limit()
	},
}

// Awards lists the awards as they were loaded, with the accounts that each covers.
var Awards = &Report{
	Name: "awards", Summary: "The awards, and the accounts that each covers", Audience: Administrators, Parameters: []Parameter{timezoneParameter},
	build: func(_ context.Context, q *request) string {
		return q.listing(q.shown("award", "cluster", "start", "end", "resource", "measure", "kind", "awarded_years", "accounts"), "FROM awards AS r", awardKeys...)
	},
}

// Holdings says which of the optional data a ledger has, so that a page need not run a report to find none.
type Holdings struct {
	Measurements bool `ch:"measurements"`
	Awards       bool `ch:"has_awards"`
	// Contributors are the groups that brought cores.
	Contributors []string `ch:"contributors"`
	// Sharing are the clusters whose shares are known.
	Sharing []string `ch:"sharing"`
}

// Holdings asks what the ledger has.
func (r *Reader) Holdings(ctx context.Context) (Holdings, error) {
	var holdings Holdings
	err := r.conn.QueryRow(ctx, "SELECT toBool(ifNull((SELECT count() FROM measurements), 0)) AS measurements, "+
		"toBool(ifNull((SELECT count() FROM awards), 0)) AS has_awards, (SELECT groupUniqArray(cluster) FROM associations) AS sharing, groupUniqArray(`group`) AS contributors FROM contributions").ScanStruct(&holdings)
	return holdings, err
}

// Lifetime returns whole days that hold every run of a job or an array, so that
// reports on it need not read all of history. OAR's tasks and resubmissions have
// ids of their own, so there it is all of history.
func (r *Reader) Lifetime(ctx context.Context, cluster string, id uint64) (from, to time.Time, err error) {
	const day = 86400
	var first, last uint32
	var oar uint64
	err = r.conn.QueryRow(ctx, `
		SELECT toUInt32(min(submit_time)), toUInt32(max(greatest(submit_time, start_time, proven_until))), countIf(format = {oar:UInt8})
		FROM runs WHERE cluster = {cluster:String} AND (job_id = {id:UInt64} OR key_id = {id:UInt64})`,
		clickhouse.Named("cluster", cluster), clickhouse.Named("id", id), clickhouse.Named("oar", uint8(schemas.Format_FORMAT_OAR)),
	).Scan(&first, &last, &oar)
	if first == 0 || oar > 0 {
		first, last = schemas.EarliestTime, schemas.LatestTime
	}
	return time.Unix(int64(first/day)*day, 0).UTC(), time.Unix((int64(last/day)+1)*day, 0).UTC(), err
}
