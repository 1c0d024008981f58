package clickhouse

import (
	"context"
	"fmt"
)

// scatteredMonths selects the months of runs of which more than a tenth lies outside one merged part. That bounds how
// often a growing month is written again.
const scatteredMonths = `
	SELECT groupArray(partition_id) FROM (
		SELECT partition_id FROM system.parts
		WHERE database = currentDatabase() AND table = $1 AND active
		GROUP BY partition_id
		HAVING sum(rows) >= $2 AND maxIf(rows, level > 0) < 0.9 * sum(rows)
		ORDER BY partition_id DESC)`

// Compact merges each scattered month of runs with at least fewestRows into one part, which FINAL need not merge at
// each query. It changes no figure. A login that may not do so leaves it to ClickHouse's own merges.
func (l *Ledger) Compact(ctx context.Context, fewestRows uint64) error {
	table := l.topology.Local("runs")
	for _, server := range l.recordKeepers() {
		var months []string
		err := server.QueryRow(ctx, scatteredMonths, table, fewestRows).Scan(&months)
		for ; err == nil && len(months) > 0; months = months[1:] {
			err = server.Exec(ctx, "OPTIMIZE TABLE "+table+" PARTITION ID ? FINAL", months[0])
		}
		if err != nil && !hasCode(err, accessDenied, readOnly) {
			return fmt.Errorf("merging the parts of runs: %w", err)
		}
	}
	return nil
}
