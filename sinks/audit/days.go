package audit

import (
	"context"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Day sums the runs that started in one partition on one day of UTC.
type Day struct {
	Cluster   string `ch:"cluster"`
	Partition string `ch:"partition"`
	// Day counts from 1970.
	Day  uint32 `ch:"day"`
	Runs uint64 `ch:"runs"`
	// Audited runs had their billing worked out again.
	Audited  uint64  `ch:"audited"`
	GPUHours float64 `ch:"gpu_hours"`
	// OldestRevision is the earliest rates that any of them is priced by.
	OldestRevision uint32 `ch:"oldest_revision"`
}

// readDays returns the days on which runs started, by cluster and day.
func readDays(ctx context.Context, r *report.Reader, e Extent) ([]Day, error) {
	return query.Select[Day](ctx, r.Conn(), e.query(`
		SELECT cluster, partition, toUInt32(intDiv(toUInt32(start_time), 86400)) AS day, count() AS runs,
			countIf(billed_by != '') AS audited, `+gpuHours+` AS gpu_hours, min(revision) AS oldest_revision
		FROM ledger WHERE start_time > 0 AND `+within+`
		GROUP BY ALL ORDER BY cluster, day, partition`))
}
