package infer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Row is one label's weight in a partition, from the time that it changed.
type Row struct {
	Since, LastOld     int64
	Partition, GPUType string
	Mode               schemas.BillingMode
	CPU, MemGiB        Bounds
	Evidence
}

// Rows lists the periods' GPU weights in order of time. A period adds no row for
// a label unless it differs for that label from the period before.
func Rows(periods []Period) []Row {
	type key struct{ partition, label string }
	var rows []Row
	latest := map[key]int{}
	for _, p := range periods {
		for _, label := range slices.Sorted(maps.Keys(p.GPUs)) {
			row := Row{p.Since, p.LastOld, p.Partition, label, p.Mode, p.CPU, p.MemGiB, p.GPUs[label]}
			if i, found := latest[key{p.Partition, label}]; !found || !rows[i].extend(row) {
				latest[key{p.Partition, label}] = len(rows)
				rows = append(rows, row)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Since, b.Since) })
	return rows
}

// extend adds the evidence of the next row, if nothing shows a change between them.
func (r *Row) extend(next Row) bool {
	modesDiffer := r.Mode != next.Mode && min(r.Mode, next.Mode) != schemas.BillingMode_BILLING_MODE_UNKNOWN
	weightsAgree := r.overlaps(next.Bounds) && r.CPU.overlaps(next.CPU) && r.MemGiB.overlaps(next.MemGiB)
	if r.Decided() != next.Decided() || modesDiffer || !weightsAgree {
		return false
	}
	if r.Decided() {
		r.Bounds, r.CPU, r.MemGiB = r.intersect(next.Bounds), r.CPU.intersect(next.CPU), r.MemGiB.intersect(next.MemGiB)
	}
	r.Mode = max(r.Mode, next.Mode)
	r.Runs, r.Explained = r.Runs+next.Runs, r.Explained+next.Explained
	return true
}

func (b Bounds) intersect(other Bounds) Bounds {
	low, high := max(b.Low, other.Low), min(b.High, other.High)
	return Bounds{min(low, high), max(low, high)}
}
