package report

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// measure is a column of hours: what each run holds, times how long it ran.
type measure struct {
	name string
	// rate is SQL over a run r. It is NULL where it is unknown.
	rate string
	// leftOut are the columns that say what a total lacks. They always come with it.
	leftOut []string
	// measured says that the rate needs what monitoring saw, in g.
	measured bool
}

// uncountedJobs counts the runs whose GPUs are unknown even in number.
const uncountedJobs = "uncounted_jobs"

var (
	lacksGPUs   = []string{uncountedJobs}
	lacksRGU    = []string{"unknown_gpu_hours", uncountedJobs}
	lacksBilled = []string{"unknown_billed_gpu_hours", uncountedJobs}
	lacksBill   = []string{"unbilled_gpu_hours", uncountedJobs}
	lacksUse    = []string{"unmeasured_rgu_hours", "unknown_gpu_hours", uncountedJobs}
)

var measures = []measure{
	{name: "cpu_hours", rate: "r.cpus"},
	{name: "gpu_hours", rate: "r.gpus", leftOut: lacksGPUs},
	{name: "rgu_hours", rate: "r.rgu", leftOut: lacksRGU},
	{name: "billed_rgu_hours", rate: "r.billed_rgu", leftOut: lacksBilled},
	{name: "unknown_gpu_hours", rate: "r.unknown_gpus"},
	{name: "unknown_billed_gpu_hours", rate: "r.unknown_billed_gpus"},
	{name: "billed_gpu_hours", rate: "r.billed_gpus", leftOut: lacksBill},
	{name: "unbilled_gpu_hours", rate: "r.unbilled_gpus"},
	{name: "billing_hours", rate: "r.billing"},
	{name: "overbilled_gpu_hours", rate: "r.overbilled_gpus", leftOut: lacksBill},
	{name: "overbilled_rgu_hours", rate: "r.overbilled_rgu", leftOut: lacksBilled},
	{name: "requested_cpu_hours", rate: "r.requested_cpus"},
	{name: "requested_gpu_hours", rate: "r.requested_gpus"},
	{name: "node_hours", rate: "r.node_count"},
	{name: "mem_gib_hours", rate: "r.mem_mib / 1024"},
	{name: "scaled_cpu_hours", rate: "r.cpus * r.scaling"},
	{name: "used_rgu_hours", rate: "r.rgu * ifNull(g.used_share, 0)", leftOut: lacksUse, measured: true},
	{name: "wasted_rgu_hours", rate: "r.rgu * (1 - ifNull(g.used_share, 1))", leftOut: lacksUse, measured: true},
	{name: "unmeasured_rgu_hours", rate: "ifNull(r.rgu, 0) * isNull(g.used_share)", measured: true},
}

// columnSets are names for columns that are read together.
var columnSets = map[string][]string{
	"waste":       {"used_rgu_hours", "wasted_rgu_hours", "unmeasured_rgu_hours"},
	"overbilling": {"overbilled_gpu_hours", "overbilled_rgu_hours"},
	"requested":   {"requested_cpu_hours", "requested_gpu_hours"},
	"means":       {"mean_cpus", "mean_gpus", "mean_rgu"},
}

func findMeasure(name string) (measure, bool) {
	if i := slices.IndexFunc(measures, func(m measure) bool { return m.name == name }); i >= 0 {
		return measures[i], true
	}
	return measure{}, false
}

func measureNames() []string {
	names := make([]string, len(measures))
	for i, m := range measures {
		names[i] = m.name
	}
	return names
}

// columnParameters let a user replace a report's columns, or add to them.
func columnParameters(choices []string, sets string) []Parameter {
	return []Parameter{
		{Name: "fields", Type: TypeList, Help: "these columns in place of the usual ones", Choices: choices},
		{Name: "with", Type: TypeList, Help: "more columns, or the sets " + sets, Choices: choices},
	}
}

// columns returns the columns that were asked for. The usual ones include
// waste once the ledger has measurements.
func (q *request) columns(ctx context.Context, usual ...string) []string {
	asked := q.list("fields")
	if asked == nil {
		asked = slices.Clone(usual)
		if selectOne[struct {
			Found uint64 `ch:"found"`
		}](ctx, q, "SELECT count() AS found FROM measurements").Found > 0 {
			asked = append(asked, "waste")
		}
	}
	var columns []string
	for _, name := range append(asked, q.list("with")...) {
		if set, found := columnSets[name]; found {
			columns = appendNew(columns, set...)
		} else {
			columns = appendNew(columns, name)
		}
	}
	return columns
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// tresMeasure counts any resource in the allocation, such as license/matlab.
func (q *request) tresMeasure(tres string) measure {
	return measure{
		name: "tres_" + cmp.Or(strings.Trim(notInNames.ReplaceAllString(strings.ToLower(tres), "_"), "_"), "other") + "_hours",
		rate: fmt.Sprintf("toUInt64OrZero(extract(r.allocated, %s))", q.bind("(?i)(?:^|,)"+regexp.QuoteMeta(tres)+"=([0-9]+)")),
	}
}

// stated spells a total so that one of nothing but unknowns is NULL, not 0.
// total gives the SQL of each column's plain sum.
func (m measure) stated(total func(name string) string) string {
	if m.leftOut == nil {
		return total(m.name)
	}
	lacking := make([]string, len(m.leftOut))
	for i, name := range m.leftOut {
		lacking[i] = total(name) + " > 0"
	}
	return fmt.Sprintf("if(%s = 0 AND (%s), NULL, %[1]s)", total(m.name), strings.Join(lacking, " OR "))
}
