package dimensions

import (
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
)

type contributionRow struct {
	Group   string  `json:"group"`
	Cores   uint32  `json:"cores"`
	Scaling float64 `json:"scaling"`
	Limit   uint32  `json:"limit"`
	// Uncounted says that the stake is in nodes which no snapshot has, so that its cores are unknown.
	Uncounted bool `json:"uncounted"`
}

// contributionRows dates each group's stake, anew whenever its scaling changes.
func contributionRows(cluster *rates.Cluster) []dated[contributionRow] {
	var rows []dated[contributionRow]
	epochs := cluster.Epochs()
	// Before the first snapshot of the nodes, a stake has the cores that this one shows. To give it none would hand
	// its share to the other groups.
	firstWithNodes := max(slices.IndexFunc(epochs, func(e *rates.Epoch) bool { return e.Nodes != nil }), 0)
	for _, stake := range cluster.Settings.Groups {
		since, until := cluster.Bounds(stake.Span)
		first := len(rows)
		uncounted := stake.Cores == 0 && stake.Nodes != "" && !slices.ContainsFunc(epochs, func(e *rates.Epoch) bool {
			return coresOf(e, stake.Nodes) > 0
		})
		for i, epoch := range epochs {
			if epoch.Until <= since || epoch.Since >= until {
				continue
			}
			scaling := convert.Scaling(epoch, epoch.Census(stake.Nodes))
			row := contributionRow{stake.Group, stake.Cores, scaling, stake.Limit, uncounted}
			if stake.Cores == 0 {
				row.Cores = coresOf(epochs[max(i, firstWithNodes)], stake.Nodes)
			}
			if len(rows) == first || rows[len(rows)-1].Row != row {
				rows = append(rows, dated[contributionRow]{Since: max(since, epoch.Since), Row: row})
			}
			rows[len(rows)-1].Until = min(until, epoch.Until)
		}
	}
	return rows
}

func coresOf(epoch *rates.Epoch, hostlist string) (cores uint32) {
	for _, hosts := range epoch.Census(hostlist) {
		cores += hosts.Count * hosts.Group.GetCpus()
	}
	return cores
}
