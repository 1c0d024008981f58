package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// KnownClusters returns, in order, the clusters that have runs, settings or snapshots.
func KnownClusters(ctx context.Context, r *report.Reader, book *rates.Book) ([]string, error) {
	clusters, err := readClusters(ctx, r)
	clusters = append(clusters, book.ConfiguredClusters()...)
	slices.Sort(clusters)
	return slices.Compact(clusters), err
}

// readClusters returns, in order, the clusters that have runs.
func readClusters(ctx context.Context, r *report.Reader) ([]string, error) {
	var clusters []string
	err := r.Conn().QueryRow(ctx,
		"SELECT arraySort(groupArray(CAST(cluster AS String))) "+
			"FROM (SELECT DISTINCT cluster FROM runs)").Scan(&clusters)
	return clusters, err
}

// UnknownNames says which rows of a people list or of awards name a cluster or an account that the ledger does not
// have. They are no error: an award may come before its first run.
func UnknownNames(ctx context.Context, r *report.Reader, book *rates.Book, lists *schemas.SiteEvent) ([]string, error) {
	clusters, err := KnownClusters(ctx, r, book)
	if err != nil {
		return nil, err
	}
	spell := book.Speller()
	if lists.Awards != nil {
		return unknownInAwards(ctx, r, clusters, spell, lists.Awards)
	}
	scopes := slices.Clone(clusters)
	for _, name := range clusters {
		scopes = append(scopes, cmp.Or(book.Cluster(name).Settings.Domain, name))
	}
	var notices, told []string
	for _, row := range cmp.Or(lists.People, lists.PeopleMerge.GetPeople()).GetMemberships() {
		if row.Scope != "" && !slices.Contains(scopes, spell(row.Scope)) && !slices.Contains(told, row.Scope) {
			told = append(told, row.Scope)
			unknown := schemas.UnknownName("cluster or domain", row.Scope, scopes)
			notices = append(notices, fmt.Sprintf("Login %s: %s.", row.Login, unknown))
		}
	}
	return notices, nil
}

func unknownInAwards(
	ctx context.Context, r *report.Reader, clusters []string, spell func(string) string, awards *schemas.Awards,
) ([]string, error) {
	used, err := query.Select[struct {
		Cluster string `ch:"name"`
		Account string `ch:"charged"`
	}](ctx, r.Conn(), query.Query{
		SQL: "SELECT CAST(cluster AS String) AS name, CAST(account AS String) AS charged FROM runs " +
			"GROUP BY cluster, account",
	})
	accounts := map[string][]string{} // by cluster, and under the empty name for all
	for _, row := range used {
		accounts[row.Cluster] = append(accounts[row.Cluster], row.Account)
		accounts[""] = append(accounts[""], row.Account)
	}
	var notices []string
	for _, award := range awards.GetAwards() {
		var unknown string
		known := accounts[spell(award.Cluster)]
		switch {
		case award.Cluster != "" && !slices.Contains(clusters, spell(award.Cluster)):
			unknown = schemas.UnknownName("cluster", award.Cluster, clusters)
		case !slices.ContainsFunc(known, func(account string) bool { return dimensions.AwardCovers(award, account) }):
			unknown = schemas.UnknownName("run of account", award.Name, known)
		default:
			continue
		}
		if notice := fmt.Sprintf("Award %s: %s.", award.Name, unknown); !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	}
	return notices, err
}
