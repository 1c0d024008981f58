package query

import _ "embed"

//go:embed sql/limits.sql
var limitsSQL string

// Limits returns a table of each user against each cap that covered any of the runs.
func (r Runs) Limits() string {
	// Runs meet the caps in bundles, as arrays.
	bundles := r.Where("r.cluster GLOBAL IN (SELECT cluster FROM caps)").Select(Selection{
		With: []string{
			// A scheduler takes a few minutes to end a job at its limit, which is no breach.
			"if(r.time_limit > 0 AND @elapsed BETWEEN r.time_limit AND r.time_limit + 300, r.time_limit, @elapsed) " +
				"AS allowed_seconds",
		},
		Columns: append(References("cluster", "user", "account", "partition", "qos"),
			"r.gpu_type AS gpu_type",
			"groupArray(toUInt32(r.submit_time)) AS submits",
			"groupArray(toUInt32(if(r.start_time = 0, @until, r.start_time))) AS starts",
			"groupArray(toUInt32(@until)) AS ends",
			`[groupArray(@tasks), groupArray(toUInt32(allowed_seconds)), groupArray(ifNull(@cpus, 0)),
	groupArray(toUInt32(ifNull(@gpus, 0))),
	groupArray(toUInt32(ifNull(@mem_mib, 0))), groupArray(ifNull(@node_count, 0)),
	groupArray(toUInt32(ifNull(@billing, 0)))] AS held`,
			`map('cpus', countIf(@cpus IS NULL), 'gpus', countIf(@gpus IS NULL), 'mem_mib', countIf(@mem_mib IS NULL),
	'nodes', countIf(@node_count IS NULL), 'billing', countIf(@ran AND @billing IS NULL)) AS uncounted`),
		GroupBy: groupByAll,
	})
	return fill(limitsSQL, map[string]string{"from": r.frame.from, "to": r.frame.to, "bundles": bundles.Nested()})
}
