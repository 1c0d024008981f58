package dimensions

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// emailAttribute is the name under which the views keep the address among the further columns.
const emailAttribute = "email"

type siteRow struct {
	Timezone   string   `json:"timezone"`
	Attributes []string `json:"attributes"`
	Priced     bool     `json:"priced"`
}

func siteRows(book *rates.Book) []siteRow {
	names := map[string]bool{emailAttribute: true}
	for _, m := range book.People.GetMemberships() {
		for _, attribute := range m.Attributes {
			names[attribute.Name] = true
		}
	}
	return []siteRow{{book.Timezone, slices.Sorted(maps.Keys(names)), len(book.Prices.Prices) > 0}}
}

// attributesOf returns the further columns of a login's rows that hold together, one for each supervisor. Values that
// differ are joined by " + ", and the first address counts.
func attributesOf(memberships []*schemas.Membership) map[string]string {
	values := map[string][]string{}
	for _, m := range memberships {
		for _, attribute := range m.Attributes {
			values[attribute.Name] = append(values[attribute.Name], attribute.Value)
		}
		if m.Email != "" && values[emailAttribute] == nil {
			values[emailAttribute] = []string{m.Email}
		}
	}
	joined := make(map[string]string, len(values))
	for name, all := range values {
		slices.Sort(all)
		joined[name] = strings.Join(slices.Compact(all), " + ")
	}
	return joined
}

// Emails returns each person's address at an instant, in Unix seconds. For one whose rows have all ended, or have no
// address then, it is the last that the list had.
func Emails(book *rates.Book, t int64) map[string]string {
	until := func(m *schemas.Membership) int64 { return min(cmp.Or(m.To, schemas.LatestTime), t+1) }
	emails, lasted := map[string]string{}, map[string]int64{}
	for _, m := range book.People.GetMemberships() {
		if m.Email != "" && m.From <= t && until(m) > lasted[m.Person] {
			emails[m.Person], lasted[m.Person] = m.Email, until(m)
		}
	}
	return emails
}
