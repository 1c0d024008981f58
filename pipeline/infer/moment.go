package infer

import (
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// Moment is when weights that a scraper saw later had really come into force.
type Moment struct {
	Since    int64
	Snapshot *schemas.Snapshot
}

func (m Moment) covers(t int64) bool { return m.Snapshot.PreviousSeen <= t && t < m.Snapshot.Since }

// Moments dates each scraped change of weights by the runs that started between
// the two looks. Both sets of weights are known, so one run is proof enough.
func Moments(converter *convert.Converter, cluster string, samples []Sample) []Moment {
	var moments []Moment
	for _, snapshot := range converter.Book.Cluster(cluster).Snapshots {
		if snapshot.PreviousSeen == 0 || snapshot.Weights == nil && snapshot.Flags == nil {
			continue
		}
		window := Moment{Snapshot: snapshot}
		var onlyNew []int64
		lastOld := int64(0)
		for _, sample := range samples {
			for _, start := range sample.Starts {
				if start := int64(start); window.covers(start) {
					switch old, now := sample.matches(converter, cluster, start), sample.matches(converter, cluster, snapshot.Since); {
					case old && !now:
						lastOld = max(lastOld, start)
					case now && !old:
						onlyNew = append(onlyNew, start)
					}
				}
			}
		}
		for _, start := range onlyNew {
			if start > lastOld && (window.Since == 0 || start < window.Since) {
				window.Since = start
			}
		}
		if window.Since != 0 {
			moments = append(moments, window)
		}
	}
	return moments
}

// matches reports whether the rates of some instant give the sample's billing.
func (s Sample) matches(converter *convert.Converter, cluster string, at int64) bool {
	held := []schemas.TRES{
		{Name: schemas.TRESBilling, Count: s.Billing}, {Name: schemas.TRESCPU, Count: uint64(s.CPUs)},
		{Name: schemas.TRESMem, Count: s.MemMiB}, {Name: schemas.TRESGPU, Count: uint64(s.GPUs)},
	}
	if s.GPUType != "" {
		held = append(held, schemas.TRES{Name: schemas.TRESTypedGPU + s.GPUType, Count: uint64(s.GPUs)})
	}
	figures, notes := converter.Figures(cluster, at, "", convert.Claim{
		Format: schemas.Format_FORMAT_SLURM_TEXT, Partition: s.Partition, Allocated: schemas.FormatTRES(held),
	})
	return figures.ExpectedBilling != nil && notes&schemas.NoteBillingMismatch == 0
}
