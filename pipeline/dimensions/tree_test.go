package dimensions

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

func addAssociations(t testing.TB, book *rates.Book, since int64, list []*schemas.Association) *schemas.RatesEvent {
	t.Helper()
	event := &schemas.RatesEvent{
		Change:    schemas.NewChange(schemas.KindRatesAdd, ""),
		Snapshots: []*schemas.Snapshot{{Since: since, Associations: &schemas.Associations{Associations: list}}},
	}
	require.NoError(t, book.Apply(book.Revision+1, "c", event))
	return event
}

func rowsAt[Row comparable](all []dated[Row], at int64) (rows []Row) {
	for _, row := range all {
		if row.Since <= at && at < row.Until {
			rows = append(rows, row.Row)
		}
	}
	return rows
}

// changeOne adds, alters or drops one association of a small tree.
func changeOne(random *rand.Rand, byName map[string]*schemas.Association) {
	account := random.IntN(5)
	a := &schemas.Association{
		Account: fmt.Sprint("a", account), Shares: random.Uint32N(3), SharesFromParent: random.IntN(5) == 0,
		Limits: &schemas.Limits{Group: &schemas.SharedLimits{Running: new(random.Uint32N(2))}},
	}
	if random.IntN(2) == 0 {
		a.User, a.Partition = fmt.Sprint("u", random.IntN(2)), []string{"", "gpu"}[random.IntN(2)]
	} else if account > 0 {
		a.Parent = fmt.Sprint("a", random.IntN(account))
	}
	name := a.Account + "/" + a.User + "/" + a.Partition
	if byName[name] = a; random.IntN(4) == 0 {
		delete(byName, name)
	}
}

func TestEditsGiveTheRowsOfTheWholeListInForce(t *testing.T) {
	for seed := range uint64(100) {
		random, book := rand.New(rand.NewPCG(seed, 0)), rates.NewBook()
		byName, listAt := map[string]*schemas.Association{}, map[int64][]*schemas.Association{}
		for step := range 20 {
			for range 1 + random.IntN(3) {
				changeOne(random, byName)
			}
			since, list := int64(step+1), slices.Collect(maps.Values(byName))
			if random.IntN(4) == 0 {
				since = 1 + random.Int64N(since)
			}
			if addAssociations(t, book, since, list); random.IntN(5) > 0 {
				listAt[since] = list
				continue
			}
			undo := &schemas.Change{Kind: schemas.KindUndo, Undoes: book.Revision}
			require.NoError(t, book.Apply(book.Revision+1, "c", &schemas.RatesEvent{Change: undo}))
		}
		shares, caps := associationRows(book.Cluster("c")), capRows(book.Cluster("c"))
		for since, list := range listAt {
			alone := rates.NewBook()
			addAssociations(t, alone, since, list)
			require.Len(t, rowsAt(shares, since), len(list), "seed %d", seed)
			require.ElementsMatch(t, rowsAt(associationRows(alone.Cluster("c")), since), rowsAt(shares, since))
			require.ElementsMatch(t, rowsAt(capRows(alone.Cluster("c")), since), rowsAt(caps, since))
		}
	}
}

func TestOneNewUserIsStoredAsOneAssociationAndStartsNoEpoch(t *testing.T) {
	book, list := rates.NewBook(), []*schemas.Association{{Account: "lab"}}
	for user := range 50 {
		list = append(list, &schemas.Association{Account: "lab", User: fmt.Sprint("u", user)})
		if snapshot := addAssociations(t, book, int64(user+1), list).Snapshots[0]; user > 0 {
			require.Nil(t, snapshot.Associations)
			require.Len(t, snapshot.AssociationEdit.Added, 1)
		}
	}
	require.Len(t, book.Cluster("c").Epochs(), 1)
	require.Len(t, associationRows(book.Cluster("c")), len(list))

	orphan := &schemas.Snapshot{Since: 99, AssociationEdit: &schemas.AssociationEdit{Base: 1, Digest: 2}}
	err := book.Apply(book.Revision+1, "c", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{orphan}})
	require.ErrorContains(t, err, "a list that the stream does not have")
}

func TestALoopOfParentsEnds(t *testing.T) {
	book := rates.NewBook()
	addAssociations(t, book, 1, []*schemas.Association{{Account: "a", Parent: "b"}, {Account: "b", Parent: "a"}})
	require.Equal(t, "b,a", associationRows(book.Cluster("c"))[0].Row.Path)
}
