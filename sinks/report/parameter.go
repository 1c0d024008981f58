package report

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// Parameter is a flag of a command, and a query parameter of the same name. An empty value is the same as none.
type Parameter struct {
	Name, Help string
	Type       ParameterType
	Default    string
	// Choices are all the values that it takes. They are empty if it takes any.
	Choices []string
	// TakesAttributes says that it also takes the further columns of the people list.
	TakesAttributes bool
}

// ParameterType says how a parameter's values are written.
type ParameterType uint8

// The types of parameter.
const (
	TypeText ParameterType = iota
	// TypeList may be repeated, or hold several values with commas between them.
	TypeList
	TypeSwitch
	TypeCount
	// TypeTime is RFC 3339, a date, now, today, or a time ago such as 30d.
	TypeTime
)

// ParameterError is a fault in what was asked.
type ParameterError struct {
	Name string
	Err  error
}

func (e *ParameterError) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *ParameterError) Unwrap() error { return e.Err }

var (
	timezoneParameter = Parameter{
		Name: "timezone", Help: "zone of dates, periods and printed times (default: the site's, or UTC)",
	}
	periodParameters = []Parameter{
		{Name: "from", Type: TypeTime,
			Help: "start, inclusive: a date, RFC 3339, or a time ago such as 30d (default: the first run)"},
		{Name: "to", Type: TypeTime, Help: "end, exclusive (default: the last that the ledger knows of)"},
		{Name: "month", Help: "one month, such as 2025-03, in place of from and to"},
		timezoneParameter,
	}
	yearStartParameter = Parameter{
		Name: "year-start", Help: "the month in which years and quarters begin, such as april (default: january)",
	}
	atParameter = Parameter{Name: "at", Type: TypeTime, Help: "as things stood at this time", Default: "now"}
)

// everyParameter divides the period. Its default may be empty, for no division.
func everyParameter(byDefault string) Parameter {
	return Parameter{
		Name: "every", Help: "one row for each such period", Default: byDefault,
		Choices: []string{"hour", "day", "week", "month", "quarter", "year"},
	}
}

func byParameter(dimensions columns.Set, byDefault string) Parameter {
	by := Parameter{
		Name: "by", Type: TypeList, Help: "one row for each value of these", Choices: dimensions.Names(),
		Default: byDefault,
	}
	if _, by.TakesAttributes = dimensions.Find("person"); by.TakesAttributes {
		by.Help = "one row for each value of a column of the people list, or of these"
	}
	return by
}

func switchParameter(name, help string) Parameter {
	return Parameter{Name: name, Type: TypeSwitch, Help: help}
}

func fieldsParameter(choices []string) Parameter {
	return Parameter{Name: "fields", Type: TypeList, Help: "these columns in place of the usual ones", Choices: choices}
}

// bundleParameters let a user replace a report's columns or add to them, also by the names of columns.Bundles.
func bundleParameters(available columns.Set, bundles ...string) []Parameter {
	choices := append(available.Names(), bundles...)
	return []Parameter{
		fieldsParameter(choices),
		{
			Name: "with", Type: TypeList, Help: "more columns, or the sets " + strings.Join(bundles, ", "),
			Choices: choices,
		},
	}
}

func orderParameters(byDefault string) []Parameter {
	return []Parameter{
		{Name: "sort", Help: "order by this column; -column for the largest first (default: " + byDefault + ")"},
		{Name: "limit", Type: TypeCount, Help: "at most this many rows (default: all)"},
	}
}

// listParameters are those of a report that lists a view: some filters, the zone and the order.
func listParameters(order string, filters ...Parameter) []Parameter {
	return slices.Concat(filters, []Parameter{timezoneParameter}, orderParameters(order))
}
