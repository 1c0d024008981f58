package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// shareColumns give a row's part of all the rows of its period, before any limit.
var shareColumns = func() (shares columns.Set) {
	for _, name := range []string{"cpu_share", "gpu_share", "rgu_share", "billed_rgu_share"} {
		hours := measures(hoursOfShare(name))[0]
		help := "Its part of the `" + hours.Name + "` of all the rows of its period."
		shares = append(shares, column(name, columns.Share, help).Leaving(hours.LeftOut...))
	}
	return shares
}()

func hoursOfShare(name string) string { return strings.TrimSuffix(name, "share") + "hours" }

// sumsAndShares selects the totals of some figures, which are measures or shareColumns.
func sumsAndShares(runs query.Runs, totals query.Totals, figures []string) query.Clauses {
	var shares []string
	for _, name := range figures {
		if _, isShare := shareColumns.Find(name); isShare {
			shares = append(shares,
				fmt.Sprintf("%s / nullIf(sum(%[1]s) OVER (PARTITION BY period), 0) AS %s", hoursOfShare(name), name))
			name = hoursOfShare(name)
		}
		totals.Measures = appendNew(slices.Clip(totals.Measures), name)
	}
	if shares == nil {
		return runs.Totals(totals)
	}
	return query.Clauses{Columns: append([]string{"*"}, shares...), From: runs.Totals(totals).Nested()}
}
