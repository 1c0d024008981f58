package infer

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// snapshots returns, in order of time, the snapshots that add the periods to a cluster that has no inferred ones.
// Real weights stay in force until the jobs show a later change. A period whose weights cannot be told adds nothing,
// and only ends the weights that were inferred for the period before it.
func snapshots(known *rates.Cluster, periods []Period, backdated []Backdated) []*schemas.Snapshot {
	var added []*schemas.Snapshot
	add := func(since int64, weights *schemas.Weights) *schemas.Snapshot {
		snapshot := &schemas.Snapshot{
			Since: since, Origin: schemas.Origin_ORIGIN_INFERRED, Source: "rates infer", Weights: weights,
		}
		if corrected := known.At(since).Weights; corrected != nil {
			snapshot.Corrects = max(corrected.Since, 1) // 0 would mean that it corrects nothing.
		}
		added = append(added, snapshot)
		return snapshot
	}
	periods = slices.Clone(periods)
	slices.SortStableFunc(periods, func(a, b Period) int { return cmp.Compare(a.Since, b.Since) })
	// inferred holds the partitions whose weights differ from those of base, the real snapshot in force.
	inferred := map[string]*schemas.Partition{}
	var base *schemas.Snapshot
	for _, period := range periods {
		epoch := known.At(period.Since)
		if epoch.Weights != base {
			base, inferred = epoch.Weights, map[string]*schemas.Partition{}
		}
		configured := epoch.Partition(period.Partition)
		if configured != nil && period.LastOld < base.Since {
			continue // The real snapshot may be this very change.
		}
		if slices.ContainsFunc(backdated, func(b Backdated) bool { return b.covers(period.Since) }) {
			continue
		}
		switch partition := period.partition(configured); {
		case partition != nil:
			inferred[period.Partition] = partition
		case inferred[period.Partition] != nil:
			delete(inferred, period.Partition)
		default:
			continue
		}
		add(period.Since, overlay(base.GetWeights(), inferred))
	}
	for _, change := range backdated {
		seen, then := known.At(change.Snapshot.Since), known.At(change.Since)
		weights := seen.Weights.GetWeights()
		if change.isFirst {
			weights = carryOver(added, change, weights)
		}
		snapshot := add(change.Since, weights)
		if flags := seen.Flags.GetFlags(); flags != then.Flags.GetFlags() {
			snapshot.Flags = flags
		}
		if change.isFirst && then.Nodes == nil {
			snapshot.Nodes = firstScrapedNodes(known, change.Snapshot)
		}
	}
	slices.SortStableFunc(added, func(a, b *schemas.Snapshot) int { return cmp.Compare(a.Since, b.Since) })
	return added
}

// carryOver puts a first snapshot's weights over those that were inferred for the time that it is carried back for,
// which then keep only the partitions that it lacks. It returns the weights at the start of that time.
func carryOver(inferred []*schemas.Snapshot, first Backdated, carried *schemas.Weights) *schemas.Weights {
	partitions := map[string]*schemas.Partition{}
	for _, partition := range carried.Partitions {
		partitions[partition.Name] = partition
	}
	atStart := carried
	for _, snapshot := range inferred {
		switch {
		case snapshot.Since <= first.Since:
			atStart = overlay(snapshot.Weights, partitions)
		case snapshot.Since < first.Snapshot.Since:
			snapshot.Weights = overlay(snapshot.Weights, partitions)
		}
	}
	return atStart
}

// overlay returns the known weights, with the inferred partitions in place of those of the same name.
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

// partition returns the period's weights, with the other settings of the configured partition, which may be nil.
// It returns nil if the period has no GPU weight that can be applied.
func (p Period) partition(configured *schemas.Partition) *schemas.Partition {
	allDecided := p.allDecided()
	partition := proto.CloneOf(cmp.Or(configured, &schemas.Partition{}))
	partition.Name, partition.Weights = p.Partition, nil
	partition.Inference = &schemas.Inference{Mode: p.Mode, GpusOnly: !p.complete || !allDecided}
	if p.Mode == gpuCount && !allDecided {
		// This mode prices every type of GPU, whether or not it has a weight.
		partition.Inference.Mode = schemas.BillingMode_BILLING_MODE_UNKNOWN
	}
	add := func(tres string, bounds Bounds, units float64) {
		if weight, decided := bounds.Weight(); decided {
			partition.Weights = append(partition.Weights, &schemas.Weight{Tres: tres, Value: weight / units})
		}
	}
	for label, evidence := range p.GPUs {
		if label != "" {
			add(schemas.TRESTypedGPU+label, evidence.Bounds, 1)
		} else if allDecided { // Otherwise the undecided types would fall back on the untyped weight.
			add(schemas.TRESGPU, evidence.Bounds, 1)
		}
	}
	if len(partition.Weights) == 0 {
		return nil
	}
	if !partition.Inference.GpusOnly {
		const mibPerGiB = 1024
		add(schemas.TRESCPU, p.CPU, 1)
		add(schemas.TRESMem, p.MemGiB, mibPerGiB)
	}
	slices.SortFunc(partition.Weights, func(a, b *schemas.Weight) int { return cmp.Compare(a.Tres, b.Tres) })
	return partition
}

// allDecided reports whether the runs tell the weight of every type of GPU that ran in the period.
func (p Period) allDecided() bool {
	for _, evidence := range p.GPUs {
		if !evidence.Decided() {
			return false
		}
	}
	return true
}
