package dimensions

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

type awardRow struct {
	Number   int      `json:"number"`
	Name     string   `json:"name"`
	Accounts []string `json:"accounts"`
	Cluster  string   `json:"cluster"`
	Start    int64    `json:"start"`
	End      int64    `json:"end"`
	Resource string   `json:"resource"`
	Years    float64  `json:"years"`
	Billed   bool     `json:"billed"`
	Average  bool     `json:"average"`
}

func awardRows(awards *schemas.Awards) []awardRow {
	var rows []awardRow
	for i, a := range awards.GetAwards() {
		rows = append(rows, awardRow{
			i + 1, a.Name, AwardAccounts(a), a.Cluster, a.Start, a.End, a.Resource, a.Years, a.Billed, a.Average,
		})
	}
	return rows
}

// AwardAccounts returns, in order, the accounts whose runs count against an award.
func AwardAccounts(award *schemas.Award) []string {
	accounts := append([]string{award.Name, award.Name + "_cpu", award.Name + "_gpu"}, award.Accounts...)
	slices.Sort(accounts)
	return slices.Compact(accounts)
}
