package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Untracked returns a notice if a cluster has runs, and nothing tells whether it has GPUs: no run names one, no
// snapshot lists its nodes, and the site file maps none. Its 0 GPU-hours are then assumed, and not known.
func Untracked(ctx context.Context, r *report.Reader, book *rates.Book, cluster string) ([]Finding, error) {
	history := book.Cluster(cluster)
	if len(history.Settings.GPUs) > 0 || slices.ContainsFunc(history.Snapshots, tellsOfGPUs) {
		return nil, nil
	}
	anyRun := func(condition string) (bool, error) {
		rows, err := query.Select[struct {
			ID uint64 `ch:"key_id"`
		}](ctx, r.Conn(), Extent{Cluster: cluster, To: schemas.LatestTime}.query(
			"SELECT key_id FROM runs WHERE "+within+" AND ("+condition+") LIMIT 1"))
		return len(rows) > 0, err
	}
	if named, err := anyRun("ifNull(gpus, 1) > 0 OR ifNull(requested_gpus, 0) > 0"); named || err != nil {
		return nil, err
	}
	if ran, err := anyRun("start_time > 0"); !ran {
		return nil, err
	}
	return []Finding{{
		Cluster: cluster,
		Cause:   "nothing in this cluster names a GPU, so every run counts as having none",
		Remedy: fmt.Sprintf("if it has GPUs, have the scheduler track them (in Slurm, "+
			"AccountingStorageTRES=gres/gpu);\n"+
			"for past runs on whole nodes, add its nodes with `sluice rates add --cluster %s --since DATE "+
			"slurm.conf`,\n"+
			"or list them in the site file and run `sluice apply`:\n"+
			"clusters:\n  %[1]s:\n    gpus:\n      - {nodes: \"NODES\", model: MODEL, per_node: 4, cpus: 64}", cluster),
	}}, nil
}

func tellsOfGPUs(s *schemas.Snapshot) bool { return s.Nodes != nil || s.GetFlags().GetTracksGpus() }

func (a *Audit) untracked(ctx context.Context) (findings []Finding, err error) {
	tallies, err := a.tallies()
	if err != nil {
		return nil, err
	}
	for _, ofCluster := range stretches(tallies, func(a, b Tally) bool { return a.Cluster == b.Cluster }) {
		found, err := Untracked(ctx, a.Reader, a.Book, ofCluster[0].Cluster)
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
	}
	return findings, nil
}
