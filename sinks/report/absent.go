package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// noteClustersWithout says why a report has no rows for some of the chosen clusters: a view that it rests on has none
// for them. The sentence has a %s for the cluster.
func (q *request) noteClustersWithout(ctx context.Context, view, sentence string) {
	q.readFacts(ctx)
	present := selectOne[struct {
		Clusters []string `ch:"clusters"`
	}](ctx, q, query.Query{SQL: "SELECT groupUniqArray(CAST(cluster AS String)) AS clusters FROM " + view}).Clusters
	for _, cluster := range q.clusters() {
		if !slices.Contains(present, cluster) {
			q.Notes = append(q.Notes, fmt.Sprintf(sentence, cluster))
		}
	}
}

// What noteClustersWithout says for each view.
const (
	noCaps = "No limits are known for %s, so none is judged. Slurm's come with its configuration; " +
		"for any other scheduler, list them under `limits` in the site file."
	noWeights = "No billing weights are known for %s. Only Slurm has them, and they come with its configuration."
	noOutages = "The ledger has no node events of %s. They are read from Slurm only."
)
