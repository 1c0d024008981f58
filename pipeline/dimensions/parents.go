package dimensions

import "github.com/sluice-hpc/sluice/pipeline/rates"

type parentRow struct {
	Account string `json:"account"`
	Since   int64  `json:"since"`
	Parent  string `json:"parent"`
}

// parentRows dates each move of an account. A new account may run jobs before a list shows it, so its first parent
// holds from the cluster's first list on. Nothing is known of the time before that.
func parentRows(cluster *rates.Cluster) (rows []parentRow) {
	parents, firstList := map[string]string{}, int64(-1)
	for change := range cluster.AssociationChanges() {
		if firstList < 0 {
			firstList = max(change.Since, 0)
		}
		for _, added := range change.Added {
			before := parents[added.Account]
			if added.User != "" || added.Parent == "" || added.Parent == before {
				continue
			}
			row := parentRow{added.Account, firstList, added.Parent}
			if before != "" {
				row.Since = max(change.Since, 0)
			}
			rows, parents[added.Account] = append(rows, row), added.Parent
		}
	}
	return latestAtEachInstant(rows)
}

// latestAtEachInstant keeps, of an account's rows that start together, the one from the list that was added last.
func latestAtEachInstant(rows []parentRow) (kept []parentRow) {
	places := map[parentRow]int{}
	for _, row := range rows {
		key := parentRow{Account: row.Account, Since: row.Since}
		if i, found := places[key]; found {
			kept[i] = row
		} else {
			places[key], kept = len(kept), append(kept, row)
		}
	}
	return kept
}
