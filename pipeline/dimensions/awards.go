package dimensions

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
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

func awardRows(book *rates.Book) []awardRow {
	spell := book.Speller()
	var rows []awardRow
	for i, a := range book.Awards.GetAwards() {
		rows = append(rows, awardRow{
			i + 1, a.Name, AwardAccounts(a), spell(a.Cluster), a.Start, a.End, a.Resource, a.Years, a.Billed, a.Average,
		})
	}
	return rows
}

// AwardAccounts returns, in order, the accounts whose runs count against an award, whatever their letter case.
// Each is listed as it was typed and in lower case, as Slurm has it.
func AwardAccounts(award *schemas.Award) []string {
	accounts := append([]string{award.Name, award.Name + "_cpu", award.Name + "_gpu"}, award.Accounts...)
	for _, account := range accounts {
		accounts = append(accounts, strings.ToLower(account))
	}
	slices.Sort(accounts)
	return slices.Compact(accounts)
}

// AwardCovers reports whether an account's runs count against an award.
func AwardCovers(award *schemas.Award, account string) bool {
	return slices.Contains(AwardAccounts(award), strings.ToLower(account))
}
