package query

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// OutageListing is a time, in Unix seconds, for which the ledger has all of a cluster's outages.
type OutageListing struct {
	Cluster string `ch:"cluster"`
	Since   int64  `ch:"listed_since"`
	Until   int64  `ch:"listed_until"`
}

// OutageListings selects every OutageListing, oldest first. They may overlap.
var OutageListings = Query{SQL: `
	SELECT CAST(cluster AS String) AS cluster, toInt64(since) AS listed_since, toInt64(until) AS listed_until
	FROM outage_records FINAL WHERE kind = 'listed' ORDER BY since`}

// Unlisted returns the part of the coverage that lies in none of some listings, which are oldest first.
func (c Coverage) Unlisted(listings []OutageListing) (gaps Coverage) {
	for _, span := range c {
		at := func(unix int64) time.Time { return time.Unix(unix, 0).In(span.Since.Location()) }
		rest := span
		for _, listing := range listings {
			if listing.Cluster != span.Cluster || listing.Until <= rest.Since.Unix() {
				continue
			}
			if before := at(min(listing.Since, span.Until.Unix())); before.After(rest.Since) {
				gaps = append(gaps, Span{span.Cluster, rest.Since, before})
			}
			rest.Since = at(listing.Until)
		}
		if rest.Until.After(rest.Since) {
			gaps = append(gaps, rest)
		}
	}
	return gaps
}

// TouchesSQL returns the condition that a cluster has a span that overlaps [since, until), which are times.
func (c Coverage) TouchesSQL(cluster, since, until string) string {
	return "has([" + JoinEach(append(slices.Clone(c), Span{}), func(s Span) string {
		return fmt.Sprintf("%s = %s AND %s < %d AND %s > %d",
			cluster, Quote(s.Cluster), Unix(since), s.Until.Unix(), Unix(until), s.Since.Unix())
	}) + "], 1)"
}

// UnclearReservations selects, as a Span each, the reservations in which runs started whose records do not say whether
// they were inside. What was reserved and unused is unknown for that time.
func (r Runs) UnclearReservations() Clauses {
	const reservations = "(SELECT * FROM outages WHERE kind != 'down')"
	unstated := r.Where("r.cluster GLOBAL IN (SELECT cluster FROM "+reservations+")", "r.reservation = ''",
		"NOT "+schemas.TraitReportsReservation.SQL("r"),
	).Select(Selection{During: Running, GroupBy: groupByAll, Columns: []string{
		"CAST(r.cluster AS String) AS cluster", "min(r.start_time) AS first", "max(r.start_time) AS last",
	}})
	return Clauses{
		Columns: []string{"o.cluster AS Cluster", "o.since AS Since", "o.until AS Until"},
		From:    reservations + " AS o",
		Joins:   []Join{{"INNER", unstated.As("j"), "j.cluster = o.cluster"}},
		Where:   []string{"o.since <= j.last", "o.until > j.first"},
		OrderBy: []string{"Cluster", "Since"},
	}
}

// Resources are what a cluster's capacity is counted in.
var Resources = []string{"cpus", "gpus", "rgu"}

// UnavailableAmounts names what was down, and what stood reserved but unused, of each resource.
var UnavailableAmounts = []string{
	"down_cpus", "down_gpus", "down_rgu", "reserved_cpus", "reserved_gpus", "reserved_rgu",
}

// SumUnavailable selects, for each value of some keys among period, cluster and gpu_model, what was down and what
// stood reserved but unused: down_cpus, reserved_gpus and so on. They are sums over the covered seconds.
func (r Runs) SumUnavailable(keys []string) Clauses {
	sums := Clauses{Columns: slices.Clone(keys), From: r.frame.inPeriods(r.unavailable()).As("u"), GroupBy: keys}
	for _, name := range UnavailableAmounts {
		sums.Columns = append(sums.Columns, fmt.Sprintf("sum(u.%s * u.seconds) AS %[1]s", name))
	}
	return sums
}

// unavailable returns a table of spans, by gpu_model, whose UnavailableAmounts add up to what no ordinary job could
// have had. A run inside a reservation has negative ones, since that part of the reservation is in use.
func (r Runs) unavailable() string {
	f := r.frame
	ofNodes, ofRuns, held := map[string]string{}, map[string]string{}, []string{"r.start_time AS started"}
	for _, resource := range Resources {
		ofNodes["down_"+resource] = resource + " * least(down, 1)"
		ofNodes["reserved_"+resource] = resource + " * least(reserved, 1 - least(down, 1))"
		ofRuns["down_"+resource] = "-j." + resource + " * (o.kind = 'maintenance')"
		ofRuns["reserved_"+resource] = "-j." + resource + " * (o.kind = 'reserved')"
		held = append(held, fmt.Sprintf("@%s * @density AS %[1]s", resource))
	}
	// Sweeping each node by itself counts it once, however many of its outages overlap.
	nodes := Clauses{
		Columns: append([]string{"cluster", "gpu_model", "since", "until"}, amountsOf(UnavailableAmounts, ofNodes)...),
		From: f.sweep(f.nodeOutages().Nested(), append([]string{"cluster", "node", "gpu_model"}, Resources...),
			[]string{"down", "reserved"}).Nested(),
		Where: []string{"down + reserved > 0"},
	}
	inside := r.Where("r.reservation != ''").spansOf(Running,
		append(held, "ifNull(@reservation, '') AS reservation_name")...)
	runs := Clauses{
		Columns: append([]string{"j.cluster", "j.gpu_model", "j.since", "j.until"},
			amountsOf(UnavailableAmounts, ofRuns)...),
		From: inside.As("j"),
		Joins: []Join{{"ASOF INNER", "(SELECT * FROM outages WHERE kind != 'down') AS o",
			"o.cluster = j.cluster AND o.name = j.reservation_name AND o.since <= j.started"}},
		Where: []string{"o.until > j.started"},
	}
	return UnionAll(nodes, runs)
}

// nodeOutages selects a span for each outage and each row of node_capacity that it bears on. `down` and `reserved`
// are the shares of the row that it takes: all of it, unless a reservation has only some of its nodes' cores.
func (f *Frame) nodeOutages() Clauses {
	eachNode := Clauses{
		Columns: []string{"* EXCEPT (hosts, nodes, reason)", "arrayJoin(hosts) AS node"}, From: "outages",
		Where: []string{"since < " + f.to, "until > " + f.from},
	}
	// What the nodes of a reservation have between them is taken as it ends.
	ofAllNodes := func(resource string) string {
		return fmt.Sprintf("sum(c.%s * (c.since < o.until AND ifNull(c.until >= o.until, true))) "+
			"OVER (PARTITION BY o.cluster, o.kind, o.name, o.since) AS all_%[1]s", resource)
	}
	rows := Clauses{
		Columns: append(f.clipped("o", "c"),
			"o.cluster AS cluster", "o.node AS node", "c.gpu_model AS gpu_model", "o.kind AS kind",
			"c.cpus AS cpus", "c.gpus AS gpus", "ifNull(c.rgu, 0) AS rgu",
			"ifNull(o.cpus, 0) AS taken_cpus", "ifNull(o.gpus, 0) AS taken_gpus",
			ofAllNodes("cpus"), ofAllNodes("gpus")),
		From:  eachNode.As("o"),
		Joins: []Join{{"INNER", "node_capacity AS c", "c.cluster = o.cluster AND c.node = o.node"}},
	}
	return Clauses{
		With: []string{"multiIf(taken_cpus = 0 OR taken_cpus >= all_cpus, 1, " +
			"gpus = 0, taken_cpus / all_cpus, taken_gpus / greatest(all_gpus, 1)) AS share"},
		Columns: []string{"*", "share * (kind != 'reserved') AS down", "share * (kind = 'reserved') AS reserved"},
		From:    rows.Nested(),
	}
}
