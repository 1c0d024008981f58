package report

import (
	"slices"
	"strings"
)

// In a filter, these stand for an empty value and for NULL.
const (
	FilterNone    = "(none)"
	FilterUnknown = "(unknown)"
)

func filterOn(name, what string) Parameter {
	return Parameter{Name: name, Type: TypeList, Help: "only " + what}
}

var (
	clusterParameter = filterOn("cluster", "these clusters")
	accountParameter = filterOn("account", "these accounts")
	userParameter    = filterOn("user", "these logins")
)

// columnFilters each match the column of their name.
var columnFilters = []Parameter{
	clusterParameter,
	accountParameter,
	userParameter,
	filterOn("group", "these Unix groups"),
	filterOn("partition", "these partitions"),
	filterOn("qos", "these QOS"),
	filterOn("gpu-model", "these GPU models; (none) for runs without GPUs, (unknown) for unknown models"),
	filterOn("state", "runs in these states"),
	filterOn("billed-by", "runs whose billing was set by gpu, cpu, memory, sum or other"),
}

// runFilters are shared by every report on runs.
var runFilters = slices.Concat(columnFilters, peopleFilters)

var peopleFilters = []Parameter{
	filterOn("person", "these people; repeat it for several"),
	filterOn("supervisor", "the runs of these supervisors' people; repeat it for several"),
	{Name: "listed", Type: TypeSwitch, Help: "only logins that are in the people list"},
}

// dimensions are what runs can be grouped by.
var dimensions = []string{"cluster", "account", "user", "group", "partition", "qos", "state", "gpu_model", "billed_by", "person", "supervisor"}

func byParameter(choices []string, byDefault string) Parameter {
	return Parameter{Name: "by", Type: TypeList, Help: "one row for each value of these", Choices: choices, Default: byDefault}
}

// identifier quotes the one column whose name is a keyword.
func identifier(name string) string {
	if name == "group" {
		return "`group`"
	}
	return name
}

// dimension returns the SQL of a dimension, for runs that were selected with it.
func dimension(name string) string {
	switch name {
	case "person":
		return "m.person"
	case "supervisor":
		return "nullIf(supervised_by, '')"
	}
	return "r." + identifier(name)
}

// wanted returns a filter's values. One with a comma may be a name or a list, so it
// counts as both, except for people, whose names often have one.
func (q *request) wanted(name string) []string {
	values := slices.Clone(q.values[name])
	if name != "person" && name != "supervisor" {
		values = appendNew(values, q.list(name)...)
	}
	return values
}

// matching returns the condition of a filter on the column of its name in r.
func (q *request) matching(name string) string {
	return q.matches(name, dimension(strings.ReplaceAll(name, "-", "_")))
}

func (q *request) matches(name, column string) string {
	values := q.wanted(name)
	if len(values) == 0 {
		return "true"
	}
	anyCase := name == "state" || name == "gpu-model" || name == "billed-by"
	condition, orNull := column, ""
	if anyCase {
		condition = "lower(" + column + ")"
	}
	for i, value := range values {
		switch {
		case value == FilterNone:
			values[i] = ""
		case value == FilterUnknown:
			orNull = " OR " + column + " IS NULL"
		case anyCase:
			values[i] = strings.ToLower(value)
		}
	}
	return "(" + condition + " IN " + q.bindList(values) + orNull + ")"
}

// selection says which runs a query reads, and what it needs beside them.
type selection struct {
	// view has the dimensions' columns and member_time. It is named r.
	view string
	// by are the dimensions in use. Those of people come from m.
	by []string
	// split gives a run once for each supervisor, with that one's part in `split`.
	split bool
	// measured joins what monitoring saw, as g.
	measured bool
	// join is any other join.
	join  string
	where []string
}

// splitsRuns reports whether sums count only a supervisor's part of each run.
func (q *request) splitsRuns(by []string) bool {
	return slices.Contains(by, "supervisor") || q.values.Has("supervisor")
}

// runs returns the FROM and WHERE clauses for the runs that pass the filters and
// that the viewer may see. Every report on runs reads them through it.
func (q *request) runs(s selection) string {
	where, ofPeople := slices.Clone(s.where), q.peopleConditions(s.split)
	for _, filter := range columnFilters {
		where = append(where, q.matching(filter.Name))
	}
	from := "FROM " + s.view + " AS r" + s.join
	if s.measured {
		q.joinsMeasured = true
		from += "\nLEFT JOIN " + q.between("measured") + " AS g ON g.run_hash = r.run_hash"
	}
	if len(ofPeople) > 0 || slices.Contains(s.by, "person") || slices.Contains(s.by, "supervisor") {
		from += "\nASOF LEFT JOIN memberships AS m ON m.member_cluster = r.cluster AND m.login = r.user AND m.member_since <= r.member_time"
	}
	if s.split {
		from += "\nARRAY JOIN if(empty(m.splits), [''], m.supervisors) AS supervised_by, if(empty(m.splits), [1.], m.splits) AS split"
	}
	return from + whereAll(append(where, ofPeople...)...)
}

// whereAll returns a WHERE clause, or nothing if no condition restricts.
func whereAll(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "true" })
	if len(conditions) == 0 {
		return ""
	}
	return "\nWHERE " + strings.Join(conditions, "\n  AND ")
}

func (q *request) peopleConditions(split bool) []string {
	var conditions []string
	if q.values.Has("person") {
		conditions = append(conditions, q.matching("person"))
	}
	switch {
	case !q.values.Has("supervisor"):
	case split:
		conditions = append(conditions, q.matching("supervisor"))
	default:
		conditions = append(conditions, "arrayExists(supervised_by -> ifNull("+q.matching("supervisor")+", false), if(empty(m.splits), [''], m.supervisors))")
	}
	if q.on("listed") {
		conditions = append(conditions, "m.person IS NOT NULL")
	}
	if q.scoped = true; !q.viewer.Everything {
		conditions = append(conditions, q.scope())
	}
	return conditions
}

// scope is the one condition that decides who sees a run.
func (q *request) scope() string {
	var own []string
	if q.viewer.Person != "" {
		person := q.bind(q.viewer.Person)
		own = append(own, "m.person = "+person, "has(m.supervisors, "+person+")")
	}
	if q.viewer.Login != "" {
		own = append(own, "m.person IS NULL AND r.user = "+q.bind(q.viewer.Login))
	}
	if own == nil {
		return "false"
	}
	return "(" + strings.Join(own, " OR ") + ")"
}
