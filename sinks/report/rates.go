package report

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	sinceColumn  = column("since", columns.Time, "From when the row holds.")
	untilColumn  = column("until", columns.Time, "When it stopped holding; NULL while it holds.")
	originColumn = column("origin", columns.Text, "Whether it came from a file, a scrape or inference.")
)

// weightColumns are those of a timeline of weights, around the two that say what is weighed and by how much.
func weightColumns(weighed, weight columns.Column) columns.Set {
	return columns.Set{
		clusterColumn, sinceColumn, untilColumn,
		column("partition", columns.Text, "The partition; empty for all that are not listed."),
		weighed, weight,
		column("gpu_model", columns.Text, "The model that a GPU's label stands for."),
		column("rgu", columns.Number, "What one such GPU is worth."),
		column("mode", columns.Text, "Whether billing is the sum or the greatest of the weighted resources."),
		originColumn,
	}
}

// GPUWeights is the timeline of the weights of GPUs.
var GPUWeights = register(&Report{
	Name: "gpu-billing", Summary: "The timeline of GPU weights", Audience: Everyone,
	Examples:   []string{"gpu-billing"},
	Parameters: listParameters("cluster, then since", clusterParameter),
	Columns: weightColumns(column("gpu_type", columns.Text, "The site's label for a GPU; empty for every GPU."),
		column("billing", columns.Number, "The billing of one.")),
	build: func(ctx context.Context, q *request) query.Clauses {
		q.noteClustersWithout(ctx, "billing_weights", noWeights)
		return q.listView("gpu_billing", "cluster", "since", "partition", "gpu_type")
	},
})

// Weights is the timeline of every resource's weight.
var Weights = register(&Report{
	Name: "billing-weights", Summary: "The timeline of all billing weights", Audience: Everyone,
	Examples:   []string{"billing-weights"},
	Parameters: listParameters("cluster, then since", clusterParameter),
	Columns: weightColumns(column("tres", columns.Text, "The resource."),
		column("weight", columns.Number, "The billing of one unit. Memory counts in MiB.")),
	build: func(ctx context.Context, q *request) query.Clauses {
		q.noteClustersWithout(ctx, "billing_weights", noWeights)
		return q.listView("billing_weights", "cluster", "since", "partition", "tres")
	},
})

// Snapshots lists where the rates came from. A source may be the path of a file, so it is for administrators.
var Snapshots = register(&Report{
	Name: "snapshots", Summary: "The snapshots that the rates come from", Audience: Administrators,
	Examples:   []string{"snapshots"},
	Parameters: listParameters("cluster, then since", clusterParameter),
	Columns: columns.Set{
		clusterColumn, sinceColumn, originColumn,
		column("source", columns.Text, "The file or command that it was read from."),
		column("parts", columns.List, "What it replaced."),
		column("in_force", columns.Flag, "Whether it counts, or gives way to another."),
	},
	build: func(_ context.Context, q *request) query.Clauses {
		return q.listView("snapshots", "cluster", "since", "origin", "source")
	},
})

// RGUs lists what each GPU model is worth.
var RGUs = register(&Report{
	Name: "rgus", Summary: "What each GPU model is worth in RGUs", Audience: Everyone,
	Help:       "Rgus lists the site's scale. A MIG instance is worth its GPU times max(slices / 7, share of memory).",
	Examples:   []string{"rgus --output csv"},
	Parameters: listParameters("gpu_model"),
	Columns: columns.Set{
		column("gpu_model", columns.Text, "The model."),
		column("rgu", columns.Number, "What one is worth."),
		column("scale", columns.Text, "The name of the site's scale."),
		sinceColumn, untilColumn,
		column("source", columns.Text, "The catalogue, or the site file."),
	},
	build: func(_ context.Context, q *request) query.Clauses {
		return q.listView("rgu_weights", "gpu_model", "since NULLS FIRST")
	},
})
