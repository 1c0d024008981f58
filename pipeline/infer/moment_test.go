package infer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestTheJobsBetweenTwoLooksDateAScrapedChange(t *testing.T) {
	scraped := func(since, previous int64, weight float64) *schemas.Snapshot {
		return &schemas.Snapshot{Since: since, PreviousSeen: previous, Origin: schemas.Origin_ORIGIN_SCRAPE, Weights: &schemas.Weights{
			Partitions: []*schemas.Partition{{Name: "p", Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: weight}}}},
		}}
	}
	book := rates.NewBook()
	require.NoError(t, book.Apply(1, "c", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{scraped(1000, 0, 100), scraped(9000, 2000, 150)}}))
	samples := []infer.Sample{
		{Partition: "p", GPUs: 1, Billing: 100, Starts: []uint32{1500, 3000}, Jobs: []uint64{1, 2}},
		{Partition: "p", GPUs: 1, Billing: 150, Starts: []uint32{5000}, Jobs: []uint64{3}},
	}
	moments := infer.Moments(convert.New(book), "c", samples)
	require.NoError(t, book.Apply(2, "c", &schemas.RatesEvent{Snapshots: infer.Snapshots(book.Cluster("c"), infer.Periods(samples), moments)}))
	for at, want := range map[int64]float64{3000: 100, 4999: 100, 5000: 150, 9000: 150} {
		assert.Equal(t, want, book.Cluster("c").At(at).Partition("p").Weights[0].Value, "at %d", at)
	}
}
