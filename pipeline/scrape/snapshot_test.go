package scrape_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func weightsOf(cpu float64) *schemas.Weights {
	return &schemas.Weights{Partitions: []*schemas.Partition{{Weights: []*schemas.Weight{{Tres: "cpu", Value: cpu}}}}}
}

// configure gives the scheduler a weight from now on.
func (w *world) configure(cpu float64) {
	w.config.Source.Rates = func(context.Context) (*schemas.Snapshot, error) {
		return &schemas.Snapshot{Flags: &schemas.Flags{HalfLife: day}, Weights: weightsOf(cpu)}, nil
	}
}

// snapshots scrapes, and returns the snapshots that the rates stream has gained.
func (w *world) snapshots(after int64) (all []*schemas.Snapshot) {
	w.t.Helper()
	assert.Empty(w.t, w.scrape(after).Scrape.Error)
	w.unread(stream.RatesStream, func(message *stream.Message) {
		event, err := message.ReadRates()
		require.NoError(w.t, err)
		all = append(all, event.Snapshots...)
	})
	return all
}

func (w *world) rates() *rates.Cluster {
	book, err := settings.Follow(w.streams).Current(w.t.Context())
	require.NoError(w.t, err)
	require.Empty(w.t, book.SetAside)
	return book.Cluster("c")
}

// weightAt returns the weight in force, or 0 if there is none.
func (w *world) weightAt(at int64) int {
	if partition := w.rates().At(at).Partition(""); partition != nil {
		return int(partition.Weights[0].Value)
	}
	return 0
}

// publishRates stands for an operator's command, and returns the change's number.
func (w *world) publishRates(event *schemas.RatesEvent) uint64 {
	revision, err := w.streams.PublishRates(w.t.Context(), "c", event)
	require.NoError(w.t, err)
	w.read[stream.RatesStream] = revision
	return revision
}

func TestOnlyChangedPartsOfSnapshotsArePublished(t *testing.T) {
	w := newWorld(t)
	w.configure(1)
	require.NotNil(t, w.snapshots(0)[0].Flags)
	assert.Empty(t, w.snapshots(minute))
	lastSeen := w.now
	w.config.Source.Rates = func(context.Context) (*schemas.Snapshot, error) { return nil, errors.New("refused") }
	assert.Empty(t, w.snapshots(minute))
	w.configure(2)
	changed := w.snapshots(minute)[0]
	assert.Nil(t, changed.Flags)
	assert.Equal(t, 2, w.weightAt(w.now))
	assert.Equal(t, []int64{lastSeen, w.now}, []int64{changed.PreviousSeen, changed.Since})
	assert.Equal(t, schemas.Origin_ORIGIN_SCRAPE, changed.Origin)
}

func TestTheTrueWeightsComeBack(t *testing.T) {
	w := newWorld(t)
	w.configure(1)
	first := w.snapshots(0)[0]

	w.publishRates(&schemas.RatesEvent{RemoveSince: []int64{first.Since}})
	require.Len(t, w.snapshots(minute), 1, "after rates remove")
	assert.Equal(t, 1, w.weightAt(w.now))

	for _, after := range []int64{0, minute} {
		w.now += minute
		w.publishRates(&schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: w.now, Weights: weightsOf(9)}}})
		restored := w.snapshots(after)
		require.Len(t, restored, 1, "after a wrong rates add")
		assert.Zero(t, restored[0].PreviousSeen, "the wrong weights were never seen")
		assert.Equal(t, 1, w.weightAt(w.now))
		assert.Empty(t, w.snapshots(minute))
	}
}

func TestRatesThatDoNotContradictTheSchedulerAreLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.configure(1)
	scraped := w.snapshots(0)[0].Since
	w.publishRates(&schemas.RatesEvent{Snapshots: []*schemas.Snapshot{
		{Since: scraped - day, Weights: weightsOf(7)},
		{Since: scraped + 10, Weights: weightsOf(8), Origin: schemas.Origin_ORIGIN_INFERRED, Corrects: scraped},
		{Since: scraped + day, Weights: weightsOf(9)},
	}})
	assert.Empty(t, w.snapshots(minute))
	assert.Equal(t, []int{7, 8, 9}, []int{w.weightAt(scraped - 1), w.weightAt(w.now), w.weightAt(scraped + day)})
}

func TestTheTrueWeightsComeBackAfterAnUndo(t *testing.T) {
	w := newWorld(t)
	w.configure(1)
	added := w.publishRates(&schemas.RatesEvent{
		Change:    &schemas.Change{Kind: "rates add"},
		Snapshots: []*schemas.Snapshot{{Since: w.now, Weights: weightsOf(1)}},
	})
	assert.Nil(t, w.snapshots(minute)[0].Weights, "they are in force already")
	w.publishRates(&schemas.RatesEvent{Change: &schemas.Change{Kind: "undo", Undoes: added}})
	require.Zero(t, w.weightAt(w.now))
	w.snapshots(minute)
	assert.Equal(t, 1, w.weightAt(w.now))
}
