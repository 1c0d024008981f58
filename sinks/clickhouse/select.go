package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/sluice-hpc/sluice/schemas"
)

// This file has what the reading of every table shares.

// runKey is the columns that identify a run.
const runKey = "cluster, submit_time, key_id, key_task, attempt"

// withinExtents returns the condition that a row was submitted in its cluster's extent. There must be an extent.
func withinExtents(extents schemas.Extents) (string, error) {
	var conditions []string
	for cluster, extent := range extents {
		if err := schemas.CheckClusterName(cluster); err != nil {
			return "", err
		}
		conditions = append(conditions, fmt.Sprintf(
			"cluster = '%s' AND submit_time BETWEEN toDateTime(%d) AND toDateTime(%d)", cluster, extent[0], extent[1]))
	}
	return "(" + strings.Join(conditions, " OR ") + ")", nil
}

// filtered returns a filter's condition, and a context that carries its ids, which may be too many for a statement.
func filtered(ctx context.Context, filter schemas.RunFilter) (context.Context, string, error) {
	last := min(filter.To, schemas.LatestTime) - 1
	condition, err := withinExtents(schemas.Extents{filter.Cluster: {max(filter.From, 0), max(last, 0)}})
	if filter.ReachFrom > 0 {
		condition += fmt.Sprintf(" AND reach >= toDateTime(%d)", filter.ReachFrom)
	}
	if err != nil || filter.IDs == nil {
		return ctx, condition, err
	}
	const idsInAStatement = 1000
	if len(filter.IDs) <= idsInAStatement {
		return ctx, condition + " AND key_id IN [" + numberList(filter.IDs) + "]", nil
	}
	ctx, err = withNumbers(ctx, "wanted_ids", filter.IDs)
	return ctx, condition + " AND key_id IN wanted_ids", err
}

// withNumbers returns a context whose query has some numbers as a table of that name.
func withNumbers(ctx context.Context, name string, numbers []uint64) (context.Context, error) {
	table, err := ext.NewTable(name, ext.Column("id", "UInt64"))
	if err == nil {
		_, err = table.Block().Columns[0].Append(numbers)
	}
	return clickhouse.Context(ctx, clickhouse.WithExternalTable(table)), err
}

// eachRow scans each row of a query into the targets, and calls visit.
func (l *Ledger) eachRow(ctx context.Context, statement string, targets []any, visit func() error) error {
	rows, err := l.conn.Query(ctx, statement)
	if err != nil {
		return fmt.Errorf("reading the ledger: %w", err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return fmt.Errorf("reading the ledger: %w", err)
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
