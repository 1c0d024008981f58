package infer_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// firstScrape is a book whose only weights, from time 9000, are 100 for a GPU in partition p. Its nodes come a
// moment later, as a scraper's do.
func firstScrape(t *testing.T, origin schemas.Origin) *rates.Book {
	book := rates.NewBook()
	require.NoError(t, book.Apply(1, "c", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
		Since: 9000, Origin: origin,
		Flags: &schemas.Flags{BillingMode: schemas.BillingMode_BILLING_MODE_MAX_TRES, TracksGpus: true},
		Weights: &schemas.Weights{Partitions: []*schemas.Partition{
			{Name: "p", Weights: []*schemas.Weight{{Tres: "cpu", Value: 1}, {Tres: schemas.TRESGPU, Value: 100}}},
		}},
	}, {
		Since: 9002, Origin: origin,
		Nodes: &schemas.Nodes{Groups: []*schemas.NodeGroup{
			{Nodes: "n1", Gpus: []*schemas.GpuCount{{Type: "t4", Count: 4}}},
		}},
	}}}))
	return book
}

func priceAt(book *rates.Book, start int64, partition string) (*schemas.Figures, schemas.Notes) {
	held := convert.Resources{Partition: partition, Allocated: "billing=100,cpu=1,gres/gpu=1"}
	return convert.New(book).Figures("c", start, "n1", held)
}

func TestTheFirstSnapshotIsCarriedBackWhileBillingConfirmsIt(t *testing.T) {
	noGPUs := []infer.Sample{{Partition: "p", CPUs: 4, Billing: 4, Starts: []uint32{2000}, Jobs: []uint64{1}}}
	for name, c := range map[string]struct {
		samples []infer.Sample
		since   int64
	}{
		"all runs agree":       {slices.Concat(told("p", "", 100, 3000), noGPUs), 2000},
		"the weights changed":  {slices.Concat(told("p", "", 70, 1000), noGPUs, told("p", "", 100, 3000)), 3000},
		"a partition has gone": {slices.Concat(told("p", "", 100, 3000), told("old", "", 70, 4000)), 3000},
	} {
		book := firstScrape(t, schemas.Origin_ORIGIN_SCRAPE)
		require.NoError(t, book.Apply(2, "c", infer.CarryBack(book, "c", c.samples)), name)
		figures, notes := priceAt(book, c.since, "p")
		assert.Equal(t, schemas.NoteInferredRates, notes, name)
		assert.Equal(t, "T4", figures.GPUModel, "%s: the nodes come along", name)
		assert.Equal(t, new(1.), figures.BilledGPUs, name)
		_, notes = priceAt(book, c.since-1, "p")
		assert.NotZero(t, notes&schemas.NoteNoRates, name)
		_, notes = priceAt(book, 9000, "p")
		assert.Zero(t, notes, name)
		assert.Nil(t, infer.CarryBack(book, "c", c.samples), "%s: it is done once", name)
	}
}

func TestNothingIsCarriedBackWithoutEvidence(t *testing.T) {
	scraped := firstScrape(t, schemas.Origin_ORIGIN_SCRAPE)
	assert.Nil(t, infer.CarryBack(scraped, "c", nil))
	assert.Nil(t, infer.CarryBack(scraped, "c", slices.Concat(told("p", "", 100, 1000), told("p", "", 70, 3000))))
	assert.Nil(t, infer.CarryBack(firstScrape(t, schemas.Origin_ORIGIN_FILE), "c", told("p", "", 100, 1000)),
		"a file's date is the user's own word")
}

func TestInferenceKeepsWhatWasCarriedBackAndFindsTheRest(t *testing.T) {
	samples := slices.Concat(
		told("p", "", 70, 1000), told("old", "", 50, 2000), told("p", "", 100, 3000), told("brief", "", 20, 4000))
	book := firstScrape(t, schemas.Origin_ORIGIN_SCRAPE)
	require.NoError(t, book.Apply(2, "c", infer.CarryBack(book, "c", samples)))
	apply(t, book, samples)
	for _, c := range []struct {
		start      int64
		partition  string
		billedGPUs float64
	}{{1000, "p", 100. / 70}, {3000, "p", 1}, {3500, "old", 2}, {4500, "p", 1}, {4500, "brief", 5}} {
		figures, _ := priceAt(book, c.start, c.partition)
		require.NotNil(t, figures.BilledGPUs, "%v", c)
		assert.InDelta(t, c.billedGPUs, *figures.BilledGPUs, 1e-9, "%v", c)
	}
	figures, _ := priceAt(book, 4500, "p")
	assert.Equal(t, "T4", figures.GPUModel)
}
