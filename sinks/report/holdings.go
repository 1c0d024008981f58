package report

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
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
		toBool(ifNull((SELECT count() FROM measurements), 0)
			OR EXISTS (SELECT 1 FROM runs WHERE jobstats_gpu >= 0)
			OR EXISTS (SELECT 1 FROM runs WHERE gpu_peaks > 0)) AS measurements,
		toBool(ifNull((SELECT count() FROM awards), 0)) AS has_awards,
		(SELECT groupUniqArray(cluster) FROM lookups FINAL WHERE kind = 'associations' AND rows != '[]') AS sharing,
		(SELECT groupUniqArray("group") FROM contributions) AS contributors`).ScanStruct(&holdings)
	return holdings, err
}

// Billing says whether money means anything to a viewer.
type Billing struct {
	// Priced says that the site file has prices.
	Priced bool `ch:"priced"`
	// Invoiced says that there is an invoice which the viewer may see.
	Invoiced bool `ch:"invoiced"`
}

// Billing asks about the site's prices and invoices. It reads no run.
func (r *Reader) Billing(ctx context.Context, viewer Viewer) (Billing, error) {
	var billing Billing
	err := r.conn.QueryRow(ctx, `SELECT toBool(any(priced)) AS priced, toBool(ifNull(
			(SELECT count() FROM invoices WHERE {all:Bool} OR has(readers, {person:String})), 0)) AS invoiced
		FROM site_settings`,
		clickhouse.Named("all", viewer.Everything), clickhouse.Named("person", viewer.Person)).ScanStruct(&billing)
	return billing, err
}
