package audit

import (
	"maps"
	"net/url"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Extent is the runs that were submitted in [From, To), in Unix seconds.
type Extent struct {
	// Cluster is empty for all.
	Cluster  string
	From, To int64
}

// AllRuns is the extent of the whole ledger.
var AllRuns = Extent{To: schemas.LatestTime}

// within is the condition that Extent.query gives values to.
const within = `({cluster:String} = '' OR cluster = {cluster:String})
	AND submit_time >= toDateTime({from:UInt32}) AND submit_time < toDateTime({to:UInt32})`

func (e Extent) query(sql string, more ...driver.NamedValue) query.Query {
	return query.Query{SQL: sql, Args: append(more,
		clickhouse.Named("cluster", e.Cluster), clickhouse.Named("from", e.From), clickhouse.Named("to", e.To))}
}

// narrow adds the extent's cluster and bounds to a report's parameters.
func (e Extent) narrow(values url.Values) {
	if e.Cluster != "" {
		values.Set("cluster", e.Cluster)
	}
	if e.From > 0 {
		values.Set("from", table.UnixInstant(e.From))
	}
	if e.To < schemas.LatestTime {
		values.Set("to", table.UnixInstant(e.To))
	}
}

// flags spells what narrow adds as further flags of a command.
func (e Extent) flags() (flags string) {
	values := url.Values{}
	e.narrow(values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flags += " --" + name + " " + values.Get(name)
	}
	return flags
}
