package people_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/people"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
)

var logins = []string{"ada", "bob", "cy"}

func drawList(t *rapid.T) *schemas.People {
	list := &schemas.People{}
	for _, login := range logins {
		person := rapid.SampledFrom([]string{"One", "Other"}).Draw(t, "person")
		for _, supervisor := range rapid.SliceOfNDistinct(rapid.StringMatching("[XY]"), 0, 2, rapid.ID).Draw(t, "PIs") {
			list.Memberships = append(list.Memberships,
				&schemas.Membership{Login: login, Person: person, Supervisor: supervisor})
		}
	}
	return list
}

func owners(list *schemas.People, at int64) (text string) {
	book := rates.NewBook()
	book.People = list
	for _, login := range logins {
		person, supervisors, splits := dimensions.NewPeople(book).At("a", login, at)
		text += fmt.Sprintln(person, supervisors, splits)
	}
	return text
}

func TestEachMergeHoldsUntilTheNextThatStands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		book, lists := rates.NewBook(), rapid.SliceOfN(rapid.Custom(drawList), 1, 5).Draw(t, "lists")
		apply := func(change settings.Change, err error) {
			require.NoError(t, err)
			book, err = change.Preview(book)
			require.NoError(t, err)
		}
		merge := func(list *schemas.People, since int64) {
			event, err := people.Merge(book.People, list, time.Unix(since, 0), time.Unix(1000, 0))
			apply(settings.Change{Kind: schemas.KindPeopleLoad, Events: []settings.Event{{Site: event}}}, err)
		}
		for i, list := range lists {
			merge(list, int64(10*i+10))
		}
		undone := rapid.IntRange(0, len(lists)).Draw(t, "undone")
		if undone < len(lists) {
			apply(settings.Undo(book, uint64(undone+1)))
		}
		var inForce *schemas.People
		for i, list := range lists {
			require.Equal(t, owners(inForce, 0), owners(book.People, int64(10*i+9)))
			if i != undone {
				inForce = list
			}
			require.Equal(t, owners(inForce, 0), owners(book.People, int64(10*i+10)))
		}
		rows := len(book.People.GetMemberships())
		merge(inForce, 500)
		require.Len(t, book.People.GetMemberships(), rows, "a list that has not changed adds no rows")
	})
}

func TestAMergeErasesNoLaterChange(t *testing.T) {
	history := &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Ada", To: 86400}, {Login: "bob", Person: "Bob", To: 9 * 86400},
	}}
	today, now := &schemas.People{}, time.Unix(2*86400, 0)
	_, err := people.Merge(history, today, time.Unix(5, 0).UTC(), now)
	require.ErrorContains(t, err, "login ada has a change on 1970-01-02")
	_, err = people.Merge(history, today, time.Unix(86400, 0), now)
	require.NoError(t, err, "an end that is still to come may move")
}
