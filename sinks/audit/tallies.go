package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Tally sums the runs of one cluster that share their notes and GPU labels.
type Tally struct {
	Cluster  string `ch:"cluster"`
	NoteBits uint32 `ch:"current_notes"`
	GPUType  string `ch:"gpu_type"`
	Runs     uint64 `ch:"runs"`
	// FirstStart and LastStart are in Unix seconds.
	FirstStart uint32 `ch:"first_start"`
	LastStart  uint32 `ch:"last_start"`
	// These leave out what is unknown.
	GPUHours float64 `ch:"gpu_hours"`
	RGUHours float64 `ch:"rgu_hours"`
}

// Notes returns the runs' reason codes.
func (t Tally) Notes() schemas.Notes { return schemas.Notes(t.NoteBits) }

const gpuHours = "ifNull(sum(gpus * elapsed), 0) / 3600"

// ReadTallies sums the runs, in order of cluster.
func ReadTallies(ctx context.Context, r *report.Reader, e Extent) ([]Tally, error) {
	return readTallies(ctx, r, e, "true")
}

// readNotedRuns sums all runs by cluster and notes, and gives no more of a Tally than Runs and GPUHours.
// It reads only the slices that have no current survey.
func readNotedRuns(ctx context.Context, r *report.Reader) ([]Tally, error) {
	all, err := query.Select[query.Slice](ctx, r.Conn(), query.AllSlices)
	if err != nil {
		return nil, err
	}
	var tallies []Tally
	var live []query.SliceKey
	for _, s := range all {
		var noted []query.NotedRuns
		if !s.IsUnchanged() || s.Open {
			live = append(live, s.SliceKey)
		} else if err := json.Unmarshal([]byte(cmp.Or(s.Noted, "[]")), &noted); err != nil {
			return nil, fmt.Errorf("the survey of %s in %d: %w", s.Cluster, s.Month, err)
		}
		for _, n := range noted {
			tallies = append(tallies,
				Tally{Cluster: s.Cluster, NoteBits: uint32(n.Notes), Runs: n.Runs, GPUHours: n.GPUHours})
		}
	}
	if live == nil {
		return tallies, nil
	}
	rest, err := readTallies(ctx, r, AllRuns, query.InSlices("cluster", "toYYYYMM(submit_time)", live))
	return append(tallies, rest...), err
}

func readTallies(ctx context.Context, r *report.Reader, e Extent, condition string) ([]Tally, error) {
	return query.Select[Tally](ctx, r.Conn(), e.query(`
		SELECT cluster, current_notes, gpu_type, count() AS runs,
			toUInt32(min(start_time)) AS first_start, toUInt32(max(start_time)) AS last_start,
			`+gpuHours+` AS gpu_hours, ifNull(sum(rgu * elapsed), 0) / 3600 AS rgu_hours
		FROM ledger WHERE `+within+` AND `+condition+`
		GROUP BY ALL ORDER BY cluster, current_notes, gpu_type`))
}
