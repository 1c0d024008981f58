package rates

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// MergePeople returns the list that has the rows of an earlier one up to the merge's instant, and the merge's from
// then on. A row that goes on unchanged stays one row. Neither argument is altered.
func MergePeople(list *schemas.People, merge *schemas.PeopleMerge) *schemas.People {
	named := map[string]bool{}
	for _, login := range merge.Logins {
		named[login] = true
	}
	rows := make([]*schemas.Membership, 0, len(list.GetMemberships())+len(merge.People.GetMemberships()))
	// past has the places of the rows that each login keeps.
	past := map[string][]int{}
	for _, row := range list.GetMemberships() {
		if len(named) > 0 && (!named[row.Login] || !strings.EqualFold(row.Scope, merge.Scope)) {
			rows = append(rows, row)
		} else if row.From < merge.Since {
			past[row.Login] = append(past[row.Login], len(rows))
			rows = append(rows, during(row, row.From, min(cmp.Or(row.To, merge.Since), merge.Since)))
		}
	}
	for _, row := range merge.People.GetMemberships() {
		from := max(row.From, merge.Since)
		if past[row.Login] == nil {
			from = max(row.From, merge.NewcomersSince)
		}
		if row.To != 0 && row.To <= from {
			continue
		}
		goesOn := func(i int) bool { return rows[i].To == from && SameEntry(rows[i], row) }
		if i := slices.IndexFunc(past[row.Login], goesOn); i >= 0 {
			place := past[row.Login][i]
			rows[place] = during(row, rows[place].From, row.To)
		} else {
			rows = append(rows, during(row, from, row.To))
		}
	}
	return &schemas.People{Memberships: rows}
}

// during returns a row with other dates. It shares the attributes, which are never altered.
func during(row *schemas.Membership, from, to int64) *schemas.Membership {
	return &schemas.Membership{
		Scope: row.Scope, Login: row.Login, Person: row.Person, Supervisor: row.Supervisor, Split: row.Split,
		Email: row.Email, Attributes: row.Attributes, From: from, To: to,
	}
}

// SameEntry reports whether two rows of the people list differ at most in their dates.
func SameEntry(a, b *schemas.Membership) bool {
	sameAttribute := func(x, y *schemas.Property) bool { return x.Name == y.Name && x.Value == y.Value }
	return strings.EqualFold(a.Scope, b.Scope) && a.Login == b.Login && a.Person == b.Person &&
		a.Supervisor == b.Supervisor && a.Split == b.Split && a.Email == b.Email &&
		slices.EqualFunc(a.Attributes, b.Attributes, sameAttribute)
}

// refoldPeople builds the list anew from the last load that is not undone, and the merges after it.
func (b *Book) refoldPeople() {
	var merges []Event
	b.People = nil
	for _, event := range slices.Backward(b.events) {
		if b.Undone(event.Change) {
			continue
		}
		if event.mergesPeople {
			merges = append(merges, event)
		}
		if event.hasPeople {
			b.People = event.Site().People
			break
		}
	}
	for _, event := range slices.Backward(merges) {
		b.People = MergePeople(b.People, event.Site().PeopleMerge)
	}
}
