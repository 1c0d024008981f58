package report

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas"
)

// Holdings says which of the optional data a ledger has, so that a page need not run a report to find none.
type Holdings struct {
	// Measurements are those of GPUs, from any source.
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
	err := r.conn.QueryRow(ctx, `SELECT
		toBool(ifNull((SELECT count() FROM measurements), 0) OR EXISTS (SELECT 1 FROM runs WHERE jobstats_gpu >= 0)
			OR EXISTS (SELECT 1 FROM runs WHERE gpu_peaks > 0)) AS measurements,
		toBool(ifNull((SELECT count() FROM awards), 0)) AS has_awards,
		(SELECT groupUniqArray(cluster) FROM associations) AS sharing,
		(SELECT groupUniqArray("group") FROM contributions) AS contributors`).ScanStruct(&holdings)
	return holdings, err
}

// Lifetime returns whole days that hold every run of a job or an array, so that reports on it need not read all of
// history. Where tasks and resubmissions have ids of their own, it is all of history.
func (r *Reader) Lifetime(ctx context.Context, cluster string, id uint64) (from, to time.Time, err error) {
	const day = 86400
	var first, last uint32
	var withOwnIDs uint64
	err = r.conn.QueryRow(ctx, `
		SELECT toUInt32(min(submit_time)), toUInt32(max(greatest(submit_time, start_time, proven_until))),
			countIf(`+schemas.TraitTasksAreJobs.SQL("r")+`)
		FROM runs AS r WHERE cluster = {cluster:String} AND (job_id = {id:UInt64} OR key_id = {id:UInt64})`,
		clickhouse.Named("cluster", cluster), clickhouse.Named("id", id),
	).Scan(&first, &last, &withOwnIDs)
	if first == 0 || withOwnIDs > 0 {
		first, last = schemas.EarliestTime, schemas.LatestTime
	}
	return time.Unix(int64(first/day)*day, 0).UTC(), time.Unix((int64(last/day)+1)*day, 0).UTC(), err
}
