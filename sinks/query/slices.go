package query

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
)

// SliceKey names the runs that one cluster had submitted in one month of UTC. All reports of a run share a slice.
type SliceKey struct {
	Cluster string `ch:"cluster"`
	// Month is spelled as 202503.
	Month uint32 `ch:"month"`
}

// MonthOf returns the month of a SliceKey that holds a time in Unix seconds.
func MonthOf(unix int64) uint32 {
	year, month, _ := time.Unix(unix, 0).UTC().Date()
	return uint32(100*year + int(month))
}

// monthStart returns the start of the slice's month, or of one that is so many later.
func (k SliceKey) monthStart(later int) time.Time {
	return time.Date(int(k.Month/100), time.Month(int(k.Month%100)+later), 1, 0, 0, 0, 0, time.UTC)
}

// Survey is what the builder of rollups found in a slice. Times are Unix seconds.
type Survey struct {
	// Mark is the one that the slice had before the builder read its runs.
	Mark uint64 `ch:"mark"`
	// Definition is the RollupDefinition by which the rollups were summed, and Zone that of their days and months.
	Definition uint64 `ch:"definition"`
	Zone       string `ch:"zone"`

	Runs uint64 `ch:"runs"`
	// Nothing waited or ran outside [Since, Until), unless the slice is Open.
	Since uint32 `ch:"since"`
	Until uint32 `ch:"until"`
	// LastStart is the latest instant that decides whose run one is.
	LastStart uint32 `ch:"last_start"`
	// Open says that some run grows with each scrape.
	Open bool `ch:"open"`
	// Mixed says that some run held GPUs of several models.
	Mixed bool `ch:"mixed"`
	// Nonzero names the measures to which some run adds. The rollups store no others.
	Nonzero []string `ch:"nonzero"`
	// Noted is the JSON of a list of NotedRuns.
	Noted string `ch:"noted"`
}

// NotedRuns sums the runs of a slice that have the same reason codes.
type NotedRuns struct {
	Notes    schemas.Notes
	Runs     uint64
	GPUHours float64
}

// Slice is a slice as it stands, with its last survey, which is zero if there was none.
type Slice struct {
	SliceKey
	Survey
	// CurrentMark changes with every change to the slice's runs.
	CurrentMark uint64 `ch:"current_mark"`
	// Deleting says that a deletion has begun in it and has not ended.
	Deleting bool `ch:"deleting"`
}

// AllSlices selects a Slice for each one that has ever had a run, by month.
var AllSlices = Query{SQL: `
SELECT CAST(cluster AS String) AS cluster, month, current_mark, deleting, s.* EXCEPT (cluster, month, version)
FROM (
	SELECT cluster, month, sum(mark) AS current_mark, toBool(min(mark) = 0) AS deleting
	FROM slice_marks FINAL GROUP BY cluster, month
) AS m
LEFT JOIN (SELECT * FROM slice_surveys FINAL) AS s USING (cluster, month)
ORDER BY month, cluster`}

// IsUnchanged reports whether the slice's runs are still those that were surveyed.
func (s Slice) IsUnchanged() bool { return !s.Deleting && s.Mark == s.CurrentMark }

// IsSurveyed is IsUnchanged for a survey that was made by a definition.
func (s Slice) IsSurveyed(definition uint64) bool {
	return s.IsUnchanged() && s.Definition == definition
}

// longestRollup bounds the cells that a run with an absurd end can cost, in seconds.
const longestRollup = 3 * 366 * 86400

// hasRollups reports whether rollups go with the survey.
func (s Survey) hasRollups() bool { return !s.Open && s.Until-s.Since <= longestRollup }

// hasRun reports whether anything in the slice ran. Otherwise its rollups have no rows.
func (s Survey) hasRun() bool { return slices.Contains(s.Nonzero, "jobs") }

// stamp ties rows of rollups to their survey.
func (s Survey) stamp() uint32 {
	return uint32(xxh3.HashString(fmt.Sprint(s.Mark, s.Definition, s.Zone)))
}

// KeysOf returns the slices' keys.
func KeysOf(all []Slice) []SliceKey {
	keys := make([]SliceKey, len(all))
	for i, s := range all {
		keys[i] = s.SliceKey
	}
	return keys
}

// MonthOfRun is the SQL of SliceKey.Month for a row r of runs or of measurements.
const MonthOfRun = "toYYYYMM(r.submit_time)"

// InSlices returns the condition that a row lies in one of some slices, given the SQL of its cluster and month.
// Clusters with the same months share a term, and consecutive months a range, which keeps it short.
func InSlices(cluster, month string, keys []SliceKey) string {
	byCluster := map[string][]SliceKey{}
	for _, key := range keys {
		byCluster[key.Cluster] = append(byCluster[key.Cluster], key)
	}
	byMonths := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(byCluster)) {
		months := inMonths(month, byCluster[name])
		byMonths[months] = append(byMonths[months], name)
	}
	var terms []string
	for _, months := range slices.Sorted(maps.Keys(byMonths)) {
		terms = append(terms, fmt.Sprintf("%s IN (%s) AND (%s)", cluster, JoinEach(byMonths[months], Quote), months))
	}
	return "(" + cmp.Or(strings.Join(terms, " OR "), "false") + ")"
}

// inMonths sorts the keys of one cluster, and returns the condition for their months.
func inMonths(month string, keys []SliceKey) string {
	slices.SortFunc(keys, func(a, b SliceKey) int { return cmp.Compare(a.Month, b.Month) })
	var ranges []string
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].monthStart(0).Equal(keys[0].monthStart(n)) {
			n++
		}
		ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", month, keys[0].Month, keys[n-1].Month))
		keys = keys[n:]
	}
	return strings.Join(ranges, " OR ")
}
