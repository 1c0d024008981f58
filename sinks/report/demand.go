package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// ofWholeCluster hides a figure that would be wrong where the ledger has only some accounts.
func ofWholeCluster(name string, unit columns.Unit, help string) columns.Column {
	return column(name, unit, help, "if(r.is_partial, NULL, r."+name+")").
		Leaving("mean_uncounted_jobs", "queued_uncounted_jobs")
}

var demandColumns = slices.Concat(plain(columns.Set{periodColumn}, utilizationDimensions), columns.Set{
	column("capacity_gpus", columns.Number, "GPUs installed; NULL if no snapshot has any of the model.",
		"nullIf(r.capacity_gpus, 0)"),
	ofWholeCluster("needed_gpus", columns.Number,
		"The GPUs that would have met held plus queued demand for 90% of the time."),
	ofWholeCluster("full_hours", columns.Hours,
		"The time in which jobs waited and at most 5% of the GPUs were free. Down and reserved ones are not free."),
	column("waiting_hours", columns.Hours, "The time in which jobs waited, full or not.").
		Leaving("queued_uncounted_jobs"),
}, plain(measures("mean_gpus", "queued_gpus", "queued_rgu")), columns.Set{
	column("held_back_gpus", columns.Number,
		"The mean GPUs of the jobs that waited on their own limits or dependencies, which no other column counts."),
	column("gave_up_jobs", columns.Count, "Jobs that were cancelled, or passed their deadline, while they waited."),
	column("gave_up_gpus", columns.Number, "The GPUs that they asked for.").Leaving("uncounted_gave_up_jobs"),
	column("gave_up_gpu_hours", columns.Hours, "Those GPUs times their time limits.").
		Leaving("uncounted_gave_up_jobs"),
	column("gave_up_after", columns.Seconds, "How long they had waited, on average."),
	column("uncounted_gave_up_jobs", columns.Count, "Those of them that had no time limit, or an unknown request."),
})

// Demand says, for each GPU model, whether the cluster had enough of it.
var Demand = register(&Report{
	Name: "demand", Summary: "For each GPU model: the time that it was full, the queue, and how many were needed",
	Help: "A job counts for the model that it asked for or, if any would do, the one that it got. Jobs that waited\n" +
		"on their own limits or dependencies are left out, and shown as held_back_gpus. Figures are over the time\n" +
		"that the ledger covers.",
	Examples: []string{"demand --from 90d", "demand --from 1y --every month --cluster beluga"},
	Audience: Administrators,
	Parameters: slices.Concat(periodParameters,
		[]Parameter{everyParameter(""), clusterParameter, filterOn("gpu-model", "these GPU models")},
		orderParameters("period, cluster, then model")),
	Columns: demandColumns,
	build:   buildDemand,
})

func buildDemand(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx)
	q.noteOn([]string{"mean_gpus"})
	_, withOutages := q.readOutageGaps(ctx)
	withOutages = withOutages && q.readUnclearReservations(ctx) == nil
	runs := q.runs("gpu_model")
	rows := query.Clauses{
		Columns: []string{
			"r.*", "has(" + q.frame.BindList(q.facts.Partial) + ", r.cluster) AS is_partial",
			"g.* EXCEPT (period, cluster, gpu_model)",
		},
		From:  runs.Demand(withOutages).As("r"),
		Joins: []query.Join{{Kind: "LEFT", Table: runs.GaveUp().As("g"), On: sameKeys("g", demandKeys)}},
		Where: []string{q.matching("cluster"), q.matching("gpu_model")},
	}
	l := q.layout(q.report.Columns, demandKeys, []string{
		"capacity_gpus", "needed_gpus", "full_hours", "waiting_hours", "mean_gpus", "queued_gpus", "queued_rgu",
		"held_back_gpus", "gave_up_jobs", "gave_up_gpus", "gave_up_gpu_hours",
	})
	return l.over(query.Clauses{Columns: l.selected(), From: rows.As("r")}.Nested(), demandKeys...)
}

var demandKeys = []string{"period", "cluster", "gpu_model"}
