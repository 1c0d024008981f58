package prometheus

import (
	"cmp"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/sluice-hpc/sluice/schemas"
)

// Limits of one query, far below those of Prometheus.
const (
	maxPieces = 500
	// maxSeriesSeconds is half a million samples, at one every 15 s.
	maxSeriesSeconds = 500_000 * 15
	// maxSpread bounds both the length of a piece and how far apart pieces start.
	maxSpread = 24 * 3600
)

// piece is the part of a run in [from, to), in Unix seconds.
type piece struct {
	run      *run
	from, to int64
}

// plan groups runs into queries of bounded size. A long or wide run is cut into
// pieces, which come in order of time.
func plan(holdings []schemas.Holding) (queries [][]piece) {
	var pieces []piece
	for _, holding := range holdings {
		r := &run{Holding: holding}
		step := min(max(maxSeriesSeconds/r.seriesCount(), 60), maxSpread)
		for from := r.Start; from < r.End; from += step {
			pieces = append(pieces, piece{r, from, min(from+step, r.End)})
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.from, b.from) })
	first, load := 0, int64(0)
	for i, p := range pieces {
		cost := p.run.seriesCount() * (p.to - p.from)
		if i > first && (i-first == maxPieces || load+cost > maxSeriesSeconds || p.from-pieces[first].from > maxSpread) {
			queries, first, load = append(queries, pieces[first:i]), i, 0
		}
		load += cost
	}
	if first < len(pieces) {
		queries = append(queries, pieces[first:])
	}
	return queries
}

// seriesCount is how many series the run is expected to have.
func (r *run) seriesCount() int64 { return int64(4*r.GPUs + r.CPUs + max(r.Nodes, 1)) }

// within returns the piece's own samples. The others belong to another piece, or
// to another run with the same id.
func (p piece) within(samples []model.SamplePair) []model.SamplePair {
	index := func(seconds int64) int {
		i, _ := slices.BinarySearchFunc(samples, model.TimeFromUnix(seconds), func(sample model.SamplePair, t model.Time) int {
			return cmp.Compare(sample.Timestamp, t)
		})
		return i
	}
	return samples[index(p.from):index(p.to)]
}
