package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	firstOf := func(condition, order string) ([]firstRun, error) {
		return query.Select[firstRun](ctx, r.Conn(), Extent{Cluster: cluster, To: schemas.LatestTime}.query(
			"SELECT submit_time FROM runs WHERE "+within+" AND ("+condition+") "+order+" LIMIT 1"))
	}
	if named, err := firstOf("ifNull(gpus, 1) > 0 OR ifNull(requested_gpus, 0) > 0", ""); len(named) > 0 || err != nil {
		return nil, err
	}
	ran, err := firstOf("start_time > 0", "ORDER BY submit_time")
	if len(ran) == 0 {
		return nil, err
	}
	return []Finding{{
		Cluster: cluster,
		Cause:   "nothing in this cluster names a GPU, so every run counts as having none",
		Remedy: fmt.Sprintf("if it has GPUs, have the scheduler track them (in Slurm, "+
			"AccountingStorageTRES=gres/gpu);\n"+
			"for past runs on whole nodes, %[2]s,\n"+
			"or list them in the site file and run `sluice apply`:\n"+
			"clusters:\n  %[1]s:\n    gpus:\n      - {nodes: \"NODES\", model: MODEL, per_node: 4, cpus: 64}",
			cluster, addSlurmConf(cluster, ran[0].Submitted.Unix())),
	}}, nil
}

type firstRun struct {
	Submitted time.Time `ch:"submit_time"`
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
