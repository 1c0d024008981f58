package prometheus

import (
	"cmp"
	"slices"
	"sort"

	"github.com/prometheus/common/model"

	"github.com/sluice-hpc/sluice/schemas"
)

// Limits of one query, far below those of Prometheus.
const (
	maxIntervals = 500
	// maxSeriesSeconds is half a million samples, at one every 15 s.
	maxSeriesSeconds = 500_000 * 15
	// maxSpread bounds both the length of an interval and how far apart intervals start.
	maxSpread = 24 * 3600
)

// interval is the part of a run in [from, to), in Unix seconds.
type interval struct {
	run      *run
	from, to int64
}

// plan groups runs into queries of bounded size. A long or wide run is cut into
// intervals, which come in order of time.
func plan(runs []schemas.MonitoredRun) (queries [][]interval) {
	var intervals []interval
	for _, monitored := range runs {
		r := &run{MonitoredRun: monitored}
		step := min(max(maxSeriesSeconds/r.seriesCount(), 60), maxSpread)
		for from := r.Start; from < r.End; from += step {
			intervals = append(intervals, interval{r, from, min(from+step, r.End)})
		}
	}
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	first, load := 0, int64(0)
	for i, part := range intervals {
		cost := part.run.seriesCount() * (part.to - part.from)
		full := i-first == maxIntervals || load+cost > maxSeriesSeconds ||
			part.from-intervals[first].from > maxSpread
		if i > first && full {
			queries, first, load = append(queries, intervals[first:i]), i, 0
		}
		load += cost
	}
	if first < len(intervals) {
		queries = append(queries, intervals[first:])
	}
	return queries
}

// seriesCount is how many series the run is expected to have: four for each GPU, one for each CPU and node.
func (r *run) seriesCount() int64 { return int64(4*r.GPUs + r.CPUs + max(r.Nodes, 1)) }

// within returns the interval's own samples. The others belong to another interval, or
// to another run with the same id.
func (part interval) within(samples []model.SamplePair) []model.SamplePair {
	index := func(seconds int64) int {
		at := model.TimeFromUnix(seconds)
		return sort.Search(len(samples), func(i int) bool { return samples[i].Timestamp >= at })
	}
	return samples[index(part.from):index(part.to)]
}
