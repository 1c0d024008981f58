package rates_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

func weigh(since int64, weight float64) *schemas.RatesEvent {
	partition := &schemas.Partition{Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: weight}}}
	weights := &schemas.Weights{Partitions: []*schemas.Partition{partition}}
	return &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: since, Weights: weights}}}
}

func undo(number uint64) *schemas.Change {
	return &schemas.Change{Kind: schemas.KindUndo, Undoes: number}
}

// apply adds a cluster's event, and returns its revision.
func apply(t *testing.T, book *rates.Book, cluster string, event *schemas.RatesEvent) uint64 {
	t.Helper()
	require.NoError(t, book.Apply(book.Revision+1, cluster, event))
	return book.Revision
}

// weightAt is the weight of a GPU at an instant; 0 if there is none.
func weightAt(book *rates.Book, cluster string, at int64) float64 {
	for _, weight := range book.Cluster(cluster).At(at).Partition("p").GetWeights() {
		return weight.Value
	}
	return 0
}

func TestASnapshotHoldsFromItsDateUntilTheNext(t *testing.T) {
	book := rates.NewBook()
	apply(t, book, "c", weigh(200, 2))
	before := book.Clone()
	apply(t, book, "c", weigh(100, 1))
	associations := &schemas.Snapshot{Since: 150, Associations: &schemas.Associations{}}
	apply(t, book, "c", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{associations}})
	for at, want := range map[int64]float64{99: 0, 100: 1, 150: 1, 199: 1, 200: 2} {
		assert.Equal(t, want, weightAt(book, "c", at), at)
	}
	assert.Zero(t, weightAt(before, "c", 100), "a clone is apart from its book")
	assert.Equal(t, rates.Reach{"c": 100}, book.ReachSince(1))
	assert.Empty(t, book.ReachSince(2), "associations price nothing")
}

func TestSettingsRepriceOnlyIfTheyBearOnFigures(t *testing.T) {
	const applied = "gpus: [{type: a, nodes: n1 n2, model: T4}]"
	for settings, reprices := range map[string]bool{
		applied + "\ndomain: campus\ntimezone: UTC":  true,
		applied + "\ndomain: campus":                 false,
		"gpus: [{type: a n1, nodes: n2, model: T4}]": true,
	} {
		book := rates.NewBook()
		first := apply(t, book, "c", &schemas.RatesEvent{Settings: new(applied)})
		apply(t, book, "c", &schemas.RatesEvent{Settings: &settings})
		assert.Equal(t, reprices, len(book.ReachSince(first)) > 0, settings)
	}
}

func TestAFaultyEventChangesNothing(t *testing.T) {
	book := rates.NewBook()
	apply(t, book, "c", weigh(100, 1))
	other := apply(t, book, "d", weigh(100, 1))
	mixed := weigh(50, 3)
	mixed.Snapshots = append(mixed.Snapshots, weigh(60, math.NaN()).Snapshots...)
	infiniteQOS := &schemas.QosList{Qos: []*schemas.Qos{{UsageFactor: math.Inf(1)}}}
	faultyFlags := &schemas.Flags{DampeningFactor: math.NaN()}
	for name, event := range map[string]*schemas.RatesEvent{
		"an infinite usage factor":   {Snapshots: []*schemas.Snapshot{{Qos: infiniteQOS}}},
		"a factor that is no number": {Snapshots: []*schemas.Snapshot{{Flags: faultyFlags}}},
		"a weight that is no number": mixed,
		"an unknown zone":            {Settings: new("timezone: Mars/Olympus")},
		"another cluster's undo":     {Change: undo(other)},
	} {
		err := book.Apply(3, "c", event)
		require.Error(t, err, name)
		assert.NotErrorIs(t, err, schemas.ErrIncompatible, name)
		assert.Len(t, book.Cluster("c").Snapshots, 1, name)
		assert.Len(t, book.History(), 2, name)
	}
}

func TestAnUnknownKeyStopsOnlyFromFormat2On(t *testing.T) {
	for format, stops := range map[int]bool{1: false, 2: true} {
		err := rates.NewBook().ApplyEvent(rates.Event{
			Envelope: schemas.Envelope{Cluster: "c", Sequence: 1, FormatVersion: format},
			Rates:    &schemas.RatesEvent{Settings: new("discount: 2")},
		})
		require.Error(t, err)
		assert.Equal(t, stops, errors.Is(err, schemas.ErrIncompatible))
	}
}

func TestAnEventThatARetryStoredTwiceCountsOnce(t *testing.T) {
	book := rates.NewBook()
	apply(t, book, "c", weigh(100, 1))
	apply(t, book, "c", weigh(100, 2))
	remove := &schemas.RatesEvent{RemoveLastSince: new(int64(100)), Change: &schemas.Change{EventId: 7}}
	apply(t, book, "c", remove)
	number := apply(t, book, "c", remove)
	assert.Equal(t, 1.0, weightAt(book, "c", 100))
	assert.Len(t, book.History(), 3)
	apply(t, book, "c", &schemas.RatesEvent{Change: undo(number)})
	assert.Equal(t, 2.0, weightAt(book, "c", 100))
}

func TestForgetTakesAClustersChangesWithIt(t *testing.T) {
	book := rates.NewBook()
	both := apply(t, book, "c", &schemas.RatesEvent{Change: &schemas.Change{Kind: schemas.KindImport}})
	apply(t, book, "d", &schemas.RatesEvent{Change: &schemas.Change{Kind: schemas.KindImport, PartOf: both}})
	apply(t, book, "c", weigh(100, 1))
	forget := apply(t, book, "c", &schemas.RatesEvent{ForgetThrough: new(uint64(9))})
	assert.Equal(t, []rates.Change{
		{Number: both, Kind: schemas.KindImport, Clusters: []string{"d"}},
		{Number: forget, Kind: schemas.KindForget, Clusters: []string{"c"}},
	}, book.History())
	assert.Empty(t, book.ConfiguredClusters())
	require.Error(t, book.Apply(forget+1, "c", &schemas.RatesEvent{Change: undo(forget)}))
}

// figures spells all that prices and reports take from a book, by cluster and instant.
func figures(book *rates.Book) map[[2]int64]string {
	all := map[[2]int64]string{{-1}: fmt.Sprint(book.People, book.Awards)}
	for i, cluster := range []string{"c", "d"} {
		for at := int64(0); at < 500; at += 100 {
			epoch := book.Cluster(cluster).At(at)
			all[[2]int64{int64(i), at}] = fmt.Sprint(weightAt(book, cluster, at), epoch.BillingIsGPU, epoch.RGU.Scale)
		}
	}
	return all
}

func TestAfterAnUndoTheBookIsAsIfTheChangeWasNeverMade(t *testing.T) {
	for seed := range uint64(200) {
		random, book := rand.New(rand.NewPCG(seed, 0)), rates.NewBook()
		var made []func(*rates.Book, uint64) error // nil for an undo
		for number := uint64(1); number <= 25; number++ {
			before, step := figures(book), randomChange(random)
			if target := random.Uint64N(3 * number); target > 0 && target < number {
				require.NoError(t, book.ApplySite(number, &schemas.SiteEvent{Change: undo(target)}))
				step = nil
			} else {
				require.NoError(t, step(book, number))
			}
			made = append(made, step)

			want := rates.NewBook()
			for i, step := range made {
				if step != nil && !book.Undone(uint64(i+1)) {
					require.NoError(t, step(want, uint64(i+1)))
				}
			}
			after := figures(book)
			require.Equal(t, figures(want), after, "seed %d, change %d", seed, number)
			for place, figure := range after {
				if place[0] >= 0 && figure != before[place] {
					cluster := []string{"c", "d"}[place[0]]
					require.LessOrEqual(t, book.ReachSince(number-1).From(cluster), place[1],
						"what changed is re-priced")
				}
			}
		}
	}
}

func randomChange(random *rand.Rand) func(*rates.Book, uint64) error {
	cluster, since, n := []string{"c", "d"}[random.IntN(2)], 100*random.Int64N(4), 1+random.IntN(9)
	var event *schemas.RatesEvent
	ofSite := &schemas.SiteEvent{}
	switch random.IntN(8) {
	case 0:
		ofSite.Rgu = new("scale: " + []string{"alliance", "iguane-2.0"}[n%2])
	case 1:
		ofSite.People = &schemas.People{Memberships: []*schemas.Membership{{Login: fmt.Sprint(n)}}}
	case 2:
		ofSite.Awards = &schemas.Awards{Awards: []*schemas.Award{{Years: float64(n)}}}
	case 3:
		event = &schemas.RatesEvent{Settings: new(fmt.Sprint("billing_is_gpu: ", n%2 == 0))}
	case 4:
		event = &schemas.RatesEvent{RemoveLastSince: &since, Change: &schemas.Change{Kind: schemas.KindRatesRemove}}
	default:
		event = weigh(since, float64(n))
	}
	return func(book *rates.Book, revision uint64) error {
		if event == nil {
			return book.ApplySite(revision, ofSite)
		}
		return book.Apply(revision, cluster, event)
	}
}
