package query

import _ "embed"

var (
	//go:embed sql/limits.sql
	limitsSQL string
	//go:embed sql/hostnames.sql
	hostnamesSQL string
)

// Limits returns a table of each cap that bound any of the runs, against each user, account or QOS that it counts for.
func (r Runs) Limits() string {
	const capsNodes = "r.cluster GLOBAL IN (SELECT cluster FROM caps WHERE resource = 'nodes' AND per != 'job')"
	// Runs that meet the same caps are gathered in a bundle, which has an array for each of their facts.
	bundles := r.Where("r.cluster GLOBAL IN (SELECT cluster FROM caps)").Select(Selection{
		With: []string{
			// Slurm counts shards and MPS apart from GPUs.
			"if(multiSearchAny(r.allocated, ['gres/shard', 'gres/mps']), 0, ifNull(@gpus, 0)) AS whole_gpus",
			"if(" + capsNodes + " AND r.start_time != 0 AND hostlist_size > 0, r.nodes, '') AS hostlist",
			"ifNull(@node_count, 0) AS hostlist_size",
			fill(hostnamesSQL, map[string]string{"list": "hostlist", "most": "hostlist_size"}) + " AS hostnames",
		},
		Columns: append(References("cluster", "user", "account", "partition", "qos"),
			"r.gpu_type AS gpu_type",
			"if(r.gpu_parts != '', r.allocated, '') AS mixed_gpus",
			"groupArray(toUInt32(r.submit_time)) AS submits",
			"groupArray(toUInt32(if(r.start_time = 0, @until, r.start_time))) AS starts",
			"groupArray(toUInt32(@until)) AS ends",
			"groupArray(toUInt32(r.time_limit)) AS time_limits",
			"groupArray(arrayMap(name -> xxHash64(name), hostnames)) AS hosts",
			`[groupArray(@tasks), groupArray(@elapsed), groupArray(ifNull(@cpus, 0)), groupArray(toUInt32(whole_gpus)),
	groupArray(toUInt32(ifNull(@mem_mib, 0))), groupArray(ifNull(@node_count, 0)),
	groupArray(toUInt32(ifNull(@billing, 0)))] AS held`,
			`map('cpus', countIf(@cpus IS NULL), 'gpus', countIf(@gpus IS NULL), 'mem_mib', countIf(@mem_mib IS NULL),
	'nodes', countIf(@node_count IS NULL), 'billing', countIf(@ran AND @billing IS NULL),
	'hosts', countIf(@ran AND empty(hostnames))) AS uncounted`),
		GroupBy: groupByAll,
	})
	return fill(limitsSQL, map[string]string{"from": r.frame.from, "to": r.frame.to, "bundles": bundles.Nested()})
}
