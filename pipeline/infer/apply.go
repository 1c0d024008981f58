package infer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Snapshots returns the snapshots that put periods into a timeline that has no
// inferred ones. Real weights stay in force until the jobs show a later change.
func Snapshots(known *rates.Cluster, periods []Period, moments []Moment) []*schemas.Snapshot {
	var snapshots []*schemas.Snapshot
	add := func(since int64, weights *schemas.Weights) {
		snapshot := &schemas.Snapshot{Since: since, Origin: schemas.Origin_ORIGIN_INFERRED, Source: "rates infer", Weights: weights}
		if corrected := known.At(since).Weights; corrected != nil {
			snapshot.Corrects = max(corrected.Since, 1)
		}
		snapshots = append(snapshots, snapshot)
	}
	periods = slices.SortedStableFunc(slices.Values(periods), func(a, b Period) int { return cmp.Compare(a.Since, b.Since) })
	inferred := map[string]*schemas.Partition{}
	var base *schemas.Snapshot
	for _, period := range periods {
		epoch := known.At(period.Since)
		if epoch.Weights != base {
			base, inferred = epoch.Weights, map[string]*schemas.Partition{}
		}
		own := epoch.Partition(period.Partition)
		if own != nil && period.LastOld < base.Since || slices.ContainsFunc(moments, func(m Moment) bool { return m.covers(period.Since) }) {
			continue
		}
		inferred[period.Partition] = period.partition(own)
		add(period.Since, overlay(base.GetWeights(), inferred))
	}
	for _, moment := range moments {
		weights := known.At(moment.Snapshot.Since).Weights.GetWeights()
		flags := known.At(moment.Snapshot.Since).Flags.GetFlags()
		add(moment.Since, weights)
		if flags != known.At(moment.Since).Flags.GetFlags() {
			snapshots[len(snapshots)-1].Flags = flags
		}
	}
	return snapshots
}

func overlay(known *schemas.Weights, inferred map[string]*schemas.Partition) *schemas.Weights {
	partitions := maps.Clone(inferred)
	for _, partition := range known.GetPartitions() {
		partitions[partition.Name] = cmp.Or(inferred[partition.Name], partition)
	}
	weights := &schemas.Weights{GpusOnly: known.GetGpusOnly()}
	for _, name := range slices.Sorted(maps.Keys(partitions)) {
		weights.Partitions = append(weights.Partitions, partitions[name])
	}
	return weights
}

// partition returns the period's weights, with the rest of the real partition, if any.
func (p Period) partition(known *schemas.Partition) *schemas.Partition {
	partition := &schemas.Partition{
		Name: p.Partition, Nodes: known.GetNodes(), MaxTime: known.GetMaxTime(), Exclusive: known.GetExclusive(), Qos: known.GetQos(),
		Inference: &schemas.Inference{Mode: p.Mode, GpusOnly: !p.complete},
	}
	add := func(tres string, bounds Bounds, units float64) {
		if weight, decided := bounds.Weight(); decided {
			partition.Weights = append(partition.Weights, &schemas.Weight{Tres: tres, Value: weight / units})
		}
	}
	for label, evidence := range p.GPUs {
		_, decided := evidence.Weight()
		partition.Inference.GpusOnly = partition.Inference.GpusOnly || !decided
		switch {
		case label != "":
			add(schemas.TRESTypedGPU+label, evidence.Bounds, 1)
		case !p.hasUndecided(): // or those would fall back on this weight
			add(schemas.TRESGPU, evidence.Bounds, 1)
		}
	}
	if !partition.Inference.GpusOnly {
		add(schemas.TRESCPU, p.CPU, 1)
		add(schemas.TRESMem, p.MemGiB, 1024)
	}
	slices.SortFunc(partition.Weights, func(a, b *schemas.Weight) int { return cmp.Compare(a.Tres, b.Tres) })
	return partition
}

func (p Period) hasUndecided() bool {
	for _, evidence := range p.GPUs {
		if _, decided := evidence.Weight(); !decided {
			return true
		}
	}
	return false
}
