package dimensions

import (
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
)

type contributionRow struct {
	Group   string  `json:"group"`
	Cores   uint32  `json:"cores"`
	Scaling float64 `json:"scaling"`
	Limit   uint32  `json:"limit"`
}

// contributionRows dates each group's stake, anew whenever its scaling changes.
func contributionRows(cluster *rates.Cluster) []dated[contributionRow] {
	var rows []dated[contributionRow]
	for _, stake := range cluster.Settings.Groups {
		since, until := cluster.Bounds(stake.Span)
		first := len(rows)
		for _, epoch := range cluster.Epochs() {
			if epoch.Until <= since || epoch.Since >= until {
				continue
			}
			census := epoch.Census(stake.Nodes)
			row := contributionRow{stake.Group, stake.Cores, convert.Scaling(epoch, census), stake.Limit}
			if stake.Cores == 0 {
				for _, hosts := range census {
					row.Cores += hosts.Count * hosts.Group.GetCpus()
				}
			}
			if len(rows) == first || rows[len(rows)-1].Row != row {
				rows = append(rows, dated[contributionRow]{Since: max(since, epoch.Since), Row: row})
			}
			rows[len(rows)-1].Until = min(until, epoch.Until)
		}
	}
	return rows
}
