package closing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// unpricedRuns counts the runs that have no cost, by cluster and reason.
type unpricedRuns map[[2]string]unpricedCount

type unpricedCount struct {
	runs int
	// example is the lowest job id among them.
	example uint64
}

// lacksCost reports whether a run has time in the month that cannot be charged.
func (r run) lacksCost() bool { return r.cost.Unpriced != "" && r.Seconds > 0 }

func (u unpricedRuns) note(r run) {
	if r.lacksCost() {
		key := [2]string{r.cluster, r.cost.Unpriced}
		u[key] = unpricedCount{u[key].runs + 1, min(cmp.Or(u[key].example, r.JobId), r.JobId)}
	}
}

// sentences has one for each cluster and reason, with a job to look into.
func (u unpricedRuns) sentences(month string) (all []string) {
	for _, key := range slices.SortedFunc(maps.Keys(u), func(a, b [2]string) int {
		return slices.Compare(a[:], b[:])
	}) {
		all = append(all, fmt.Sprintf("%s has unpriced usage on %s, in %s such as job %d: %s.",
			monthName(month), key[0], table.Counted(u[key].runs, "run"), u[key].example, key[1]))
	}
	return all
}
