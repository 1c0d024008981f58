package infer_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// apply infers the weights of the cluster c, and adds them to the book.
func apply(t *testing.T, book *rates.Book, samples []infer.Sample) infer.Result {
	result, err := infer.Weights(book, "c", samples)
	require.NoError(t, err)
	if result.Event != nil {
		require.NoError(t, book.Apply(book.Revision+1, "c", result.Event))
	}
	return result
}

// told returns runs, from an instant on, that are billed by their GPUs alone at some weight.
func told(partition, label string, weight uint64, from uint32) (samples []infer.Sample) {
	for i := range uint32(12) {
		gpus := 1 + i%4
		samples = append(samples, infer.Sample{
			Partition: partition, GPUType: label, CPUs: 1 + i%3, MemMiB: 1024 << (i % 5), GPUs: gpus,
			Billing: weight * uint64(gpus), Starts: []uint32{from + i}, Jobs: []uint64{uint64(from + i)},
		})
	}
	return samples
}

// untold returns runs, from an instant on, whose billing their CPUs explain as well as their GPUs.
func untold(partition, label string, from uint32) []infer.Sample {
	samples := told(partition, label, 9000, from)
	for i := range samples {
		samples[i].CPUs = 40 * samples[i].GPUs
	}
	return samples
}

func gpuWeights(book *rates.Book, partition string, at int64) map[string]float64 {
	found := book.Cluster("c").At(at).Partition(partition)
	if found == nil {
		return nil
	}
	weights := map[string]float64{}
	for _, weight := range found.Weights {
		if label, typed := strings.CutPrefix(weight.Tres, schemas.TRESTypedGPU); typed {
			weights[label] = weight.Value
		}
	}
	return weights
}

func TestNothingInferredIsNoChange(t *testing.T) {
	result := apply(t, rates.NewBook(), untold("p", "t4", 1000))
	require.Len(t, result.Rows, 1)
	assert.Nil(t, result.Event)
}

func TestOnlyWhatWasInferredIsAdded(t *testing.T) {
	book := rates.NewBook()
	samples := slices.Concat(
		untold("vague", "t4", 1000),
		told("mixed", "t4", 100, 1000), untold("mixed", "a100", 1100)[:2],
		told("changed", "t4", 100, 1000), told("changed", "t4", 150, 3000))
	apply(t, book, samples)
	assert.Nil(t, gpuWeights(book, "vague", 5000))
	assert.Equal(t, map[string]float64{"t4": 100}, gpuWeights(book, "mixed", 5000))
	assert.Equal(t, map[string]float64{"t4": 100}, gpuWeights(book, "changed", 1005))
	assert.Equal(t, map[string]float64{"t4": 150}, gpuWeights(book, "changed", 3005))

	assert.Nil(t, apply(t, book, samples).Event, "the same inference again changes nothing")
	assert.NotNil(t, apply(t, book, untold("vague", "t4", 1000)).Event)
	assert.Empty(t, book.Cluster("c").Snapshots, "an inference that no longer holds is taken back")
}

func TestAPeriodThatCannotBeToldEndsTheOneBefore(t *testing.T) {
	book := rates.NewBook()
	later := told("p", "t4", 40, 2000)
	for i := range later {
		later[i].CPUs = 4 * later[i].GPUs
	}
	result := apply(t, book, slices.Concat(told("p", "t4", 100, 1000), later))
	require.Len(t, result.Rows, 2)
	require.False(t, result.Rows[1].Decided())
	assert.Equal(t, map[string]float64{"t4": 100}, gpuWeights(book, "p", 1005))
	assert.Nil(t, gpuWeights(book, "p", 2005))
}

func TestTheJobsBetweenTwoScrapesDateAChange(t *testing.T) {
	scraped := func(since, previous int64, weight float64) *schemas.Snapshot {
		partition := &schemas.Partition{Name: "p", Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: weight}}}
		return &schemas.Snapshot{
			Since: since, PreviousSeen: previous, Origin: schemas.Origin_ORIGIN_SCRAPE,
			Weights: &schemas.Weights{Partitions: []*schemas.Partition{partition}},
		}
	}
	book := rates.NewBook()
	snapshots := []*schemas.Snapshot{scraped(1000, 0, 100), scraped(9000, 2000, 150)}
	require.NoError(t, book.Apply(1, "c", &schemas.RatesEvent{Snapshots: snapshots}))
	apply(t, book, []infer.Sample{
		{Partition: "p", GPUs: 1, Billing: 100, Starts: []uint32{1500, 3000}, Jobs: []uint64{1, 2}},
		{Partition: "p", GPUs: 1, Billing: 150, Starts: []uint32{5000}, Jobs: []uint64{3}},
	})
	for at, want := range map[int64]float64{3000: 100, 4999: 100, 5000: 150, 9000: 150} {
		assert.Equal(t, want, book.Cluster("c").At(at).Partition("p").Weights[0].Value, "at %d", at)
	}
}

func TestInferredWeightsLeaveAPartitionsOtherSettings(t *testing.T) {
	configured := &schemas.Partition{
		Name: "p", Nodes: "n1", MaxTime: 60, Exclusive: true, Qos: "q", OverTimeLimit: new(uint32(600)),
		Weights: []*schemas.Weight{{Tres: schemas.TRESTypedGPU + "t4", Value: 100}},
	}
	book := rates.NewBook()
	snapshot := &schemas.Snapshot{Since: 500, Weights: &schemas.Weights{Partitions: []*schemas.Partition{configured}}}
	require.NoError(t, book.Apply(1, "c", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}}))
	apply(t, book, slices.Concat(told("p", "t4", 100, 1000), told("p", "t4", 150, 3000)))
	require.Equal(t, map[string]float64{"t4": 150}, gpuWeights(book, "p", 3005))

	inferred := proto.CloneOf(book.Cluster("c").At(3005).Partition("p"))
	inferred.Weights, inferred.Inference = configured.Weights, nil
	assert.True(t, proto.Equal(configured, inferred), "%v", inferred)
}
