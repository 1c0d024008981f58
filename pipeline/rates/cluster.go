package rates

import (
	"cmp"
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Cluster is a cluster's history, arranged for look-ups by time. It is safe for
// concurrent use.
type Cluster struct {
	History
	// Epochs returns the stretches in which nothing changes, from time 0 on.
	Epochs func() []*Epoch
}

// Epoch is everything that was in force in [Since, Until).
type Epoch struct {
	Since, Until int64
	// These are the snapshots that gave each timeline; nil if none has.
	Weights, Flags, Nodes, QOS *schemas.Snapshot
	// Consumables are those of the first snapshot that has any, until a later one replaces them.
	Consumables *schemas.Consumables

	RGU          *rgu.Table
	Settings     *site.Settings
	BillingIsGPU bool
	// GPUs and Scaling are the entries of the settings that hold in the epoch.
	GPUs    []site.GPUMapping
	Scaling []site.Scaling
	// Carbon is the last entry that holds in the epoch; zero if none does.
	Carbon site.Carbon

	hosts *hostIndex
	// nextBilling is the first later epoch with other weights or flags; nil if there is none.
	nextBilling *Epoch
	// laterNodes are the later snapshots of the nodes that may know one which Nodes lacks.
	laterNodes []*schemas.Nodes
}

func (b *Book) newCluster(history History) *Cluster {
	cluster := &Cluster{History: history}
	table := b.RGU
	cluster.Epochs = sync.OnceValue(func() []*Epoch { return cluster.buildEpochs(table) })
	return cluster
}

// At returns the epoch that holds an instant.
func (c *Cluster) At(t int64) *Epoch {
	epochs := c.Epochs()
	next, _ := slices.BinarySearchFunc(epochs, t+1, func(e *Epoch, t int64) int { return cmp.Compare(e.Since, t) })
	return epochs[max(next-1, 0)]
}

func (c *Cluster) buildEpochs(table *rgu.Table) []*Epoch {
	boundaries := []int64{0, schemas.LatestTime}
	bounds := map[site.Span][2]int64{}
	note := func(span site.Span) {
		since, until := c.Bounds(span)
		bounds[span] = [2]int64{since, until}
		boundaries = append(boundaries, since, until)
	}
	countsGPUs := site.Span{Until: c.Settings.BillingIsGPUUntil}
	note(countsGPUs)
	for _, gpu := range c.Settings.GPUs {
		note(gpu.Span)
	}
	for _, scaling := range c.Settings.Scaling {
		note(scaling.Span)
	}
	for _, carbon := range c.Settings.Carbon {
		note(carbon.Span)
	}
	for _, value := range table.Values() {
		boundaries = append(boundaries, value.Since)
	}
	for _, snapshot := range c.Snapshots {
		if snapshot.Prices() {
			boundaries = append(boundaries, snapshot.Since)
		}
	}
	slices.Sort(boundaries)
	boundaries = slices.Compact(boundaries)

	var epochs []*Epoch
	current := Epoch{RGU: table, Settings: &c.Settings, hosts: newHostIndex(nodeLists(c.Settings))}
	snapshots := c.InForce()
	current.Consumables = c.firstConsumables()
	for i, since := range boundaries[:len(boundaries)-1] {
		for ; len(snapshots) > 0 && snapshots[0].Since <= since; snapshots = snapshots[1:] {
			if current.take(snapshots[0]); snapshots[0].Nodes != nil {
				current.laterNodes = laterNodes(snapshots[1:])
			}
		}
		outside := func(span site.Span) bool { return since < bounds[span][0] || since >= bounds[span][1] }
		epoch := current
		epoch.Since, epoch.Until = since, boundaries[i+1]
		epoch.BillingIsGPU = c.Settings.BillingIsGPU || countsGPUs.Until != "" && !outside(countsGPUs)
		epoch.GPUs = slices.DeleteFunc(slices.Clone(c.Settings.GPUs), func(m site.GPUMapping) bool {
			return outside(m.Span)
		})
		epoch.Scaling = slices.DeleteFunc(slices.Clone(c.Settings.Scaling), func(s site.Scaling) bool {
			return outside(s.Span)
		})
		for _, carbon := range c.Settings.Carbon {
			if !outside(carbon.Span) {
				epoch.Carbon = carbon
			}
		}
		epochs = append(epochs, &epoch)
	}
	linkBillingChanges(epochs)
	return epochs
}

// InForce returns the snapshots without the inferred ones that a real one
// outranks. An inference holds only against the real weights that it was made to
// correct, or against none.
func (h *History) InForce() []*schemas.Snapshot {
	var kept []*schemas.Snapshot
	var realSince int64
	for i, snapshot := range h.Snapshots {
		for _, other := range h.Snapshots[i:] {
			if other.Since != snapshot.Since {
				break
			}
			if other.Origin != schemas.Origin_ORIGIN_INFERRED && other.Weights != nil {
				realSince = max(other.Since, 1) // 0 means "none"
			}
		}
		if snapshot.Origin != schemas.Origin_ORIGIN_INFERRED || snapshot.Corrects == realSince &&
			snapshot.Since != realSince {
			kept = append(kept, snapshot)
		}
	}
	return kept
}

func (e *Epoch) take(snapshot *schemas.Snapshot) {
	if snapshot.Weights != nil {
		e.Weights = snapshot
	}
	if snapshot.Flags != nil {
		e.Flags = snapshot
	}
	if snapshot.Nodes != nil {
		e.Nodes = snapshot
	}
	if snapshot.Qos != nil {
		e.QOS = snapshot
	}
	e.Consumables = cmp.Or(snapshot.Consumables, e.Consumables)
}

// Partition returns the weights that hold in a partition, or nil.
func (e *Epoch) Partition(name string) *schemas.Partition {
	var general *schemas.Partition
	for _, partition := range e.Weights.GetWeights().GetPartitions() {
		if partition.Name == name {
			return partition
		}
		if partition.Name == "" {
			general = partition
		}
	}
	return general
}

// BillingMode returns how a partition, which may be nil, combined its weights.
func (e *Epoch) BillingMode(partition *schemas.Partition) schemas.BillingMode {
	switch {
	case e.BillingIsGPU:
		return schemas.BillingMode_BILLING_MODE_GPU_COUNT
	case partition.GetInference() != nil:
		return partition.Inference.Mode
	default:
		return e.Flags.GetFlags().GetBillingMode()
	}
}

// IsInferred reports whether the weights of a partition, which may be nil, rest on the runs' billing and not on a
// configuration of that time: they were found from the runs, or carried back from before the first real weights.
func (e *Epoch) IsInferred(partition *schemas.Partition) bool {
	carriedBack := e.Weights.GetOrigin() == schemas.Origin_ORIGIN_INFERRED && e.Weights.Corrects == 0
	return partition != nil && (partition.Inference != nil || carriedBack)
}
