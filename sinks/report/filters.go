package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// In a filter, these stand for an empty value and for NULL.
const (
	FilterNone    = query.FilterNone
	FilterUnknown = query.FilterUnknown
)

// Literal returns the value with which a filter finds just a name, whatever characters that has.
func Literal(name string) string { return query.Literal(name) }

// Unescape returns the name that Literal was given.
func Unescape(value string) string { return query.Unescape(value) }

// mostPatternBytes bounds the values of one filter that have a star, and so the regular expression made of them.
const mostPatternBytes = 16 << 10

func patternBytes(values []string) (n int) {
	for _, value := range values {
		if strings.Contains(value, "*") {
			n += len(value)
		}
	}
	return n
}

func filterOn(name, what string) Parameter {
	return Parameter{Name: name, Type: TypeList, Help: "only " + what}
}

var (
	clusterParameter = filterOn("cluster", "these clusters")
	accountParameter = filterOn("account", "these accounts")
	userParameter    = filterOn("user", "these logins")

	columnFilters = []Parameter{
		clusterParameter,
		accountParameter,
		userParameter,
		filterOn("group", "these Unix groups"),
		filterOn("partition", "these partitions"),
		filterOn("qos", "these QOS"),
		filterOn("gpu-model", "these GPU models; (none) for runs without GPUs, (unknown) for unknown models"),
		filterOn("state", "runs in these states"),
		filterOn("billed-by", "runs whose billing was set by gpu, cpu, memory, sum or other"),
		filterOn("parent-account", "the accounts right below these"),
		filterOn("wckey", "these wckeys"),
		filterOn("reservation", "these reservations"),
	}
	personParameter     = filterOn("person", "these people; repeat it for several")
	supervisorParameter = filterOn("supervisor", "the runs of these supervisors' people; repeat it for several")
	peopleFilters       = []Parameter{
		personParameter, supervisorParameter, switchParameter("listed", "only logins that are in the people list"),
	}
	// runFilters are shared by every report on runs.
	runFilters = slices.Concat(columnFilters, peopleFilters)
)

// takesCommas reports whether commas separate a filter's values. People's names often have one.
func takesCommas(filter string) bool {
	return filter != "person" && filter != "supervisor" && filter != "payer"
}

// wanted returns the values of a dimension's filter. One with a comma may be a name or a list, so it counts as both.
func (q *request) wanted(dimension string) []string {
	name := strings.ReplaceAll(dimension, "_", "-")
	values := slices.Clone(q.values[name])
	if takesCommas(name) {
		values = appendNew(values, q.list(name)...)
	}
	return values
}

// matching returns the condition of a filter on the column of its name in r. It is empty without the filter.
func (q *request) matching(name string) string {
	return q.frame.Match(name, "r."+query.Identifier(name), q.wanted(name))
}

// runs returns the runs that the viewer may see and that pass the filters, except those that the report applies
// in a way of its own. It is the only way in which a report reads runs.
func (q *request) runs(except ...string) query.Runs {
	filters := query.Filters{Values: map[string][]string{}, Listed: q.on("listed")}
	for _, dimension := range columns.Dimensions.Names() {
		if !slices.Contains(except, dimension) {
			filters.Values[dimension] = q.wanted(dimension)
		}
	}
	q.scoped = true
	runs := q.frame.Runs(q.viewer, filters)
	for _, a := range q.report.attributes {
		runs = runs.WithAttribute(a.column, a.name)
	}
	return runs
}

// idIn returns the condition of a filter whose values are numbers. It is empty without the filter.
func (q *request) idIn(name, column string) string {
	ids := q.list(name)
	if ids == nil {
		return ""
	}
	return column + " IN (" + query.JoinEach(ids, func(id string) string { return fmt.Sprint(q.whole(name, id)) }) + ")"
}
