package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/huandu/go-sqlbuilder"
)

// Clauses are the parts of one SELECT. An empty condition restricts nothing.
type Clauses struct {
	With, Columns []string
	From          string
	Joins         []Join
	Where         []string
	GroupBy       []string
	Having        string
	// Qualify filters the rows after window functions have seen them.
	Qualify string
	OrderBy []string
	// Limit is 0 for all rows.
	Limit uint64
}

// Join is a JOIN clause. Kind is the words before JOIN, such as LEFT or ARRAY.
type Join struct{ Kind, Table, On string }

// groupByAll groups by every column that is not an aggregate.
var groupByAll = []string{"ALL"}

// String returns the SELECT, with each clause and each column on a line of its own.
func (c Clauses) String() string {
	b := sqlbuilder.ClickHouse.NewSelectBuilder()
	// The builder puts text after the clause that was set last, and a space on each side of it.
	newLine := func() { b.SQL("\n") }
	if len(c.With) > 0 {
		b.SQL("WITH" + strings.Join(onLines(c.With), ",") + "\n")
	}
	b.Select(onLines(c.Columns)...)
	if c.From != "" {
		newLine()
		b.From(c.From)
	}
	for _, join := range c.Joins {
		b.JoinWithOption(sqlbuilder.JoinOption("\n"+join.Kind), join.Table, join.On)
	}
	if conditions := slices.DeleteFunc(slices.Clone(c.Where), isEmpty); len(conditions) > 0 {
		newLine()
		b.Where(strings.Join(conditions, "\n\tAND "))
	}
	if len(c.GroupBy) > 0 {
		newLine()
		b.GroupBy(c.GroupBy...)
	}
	if c.Having != "" {
		b.SQL("\nHAVING " + c.Having)
	}
	if c.Qualify != "" {
		b.SQL("\nQUALIFY " + c.Qualify)
	}
	if len(c.OrderBy) > 0 {
		newLine()
		for _, term := range c.OrderBy {
			b.OrderBy(term) //nolint:staticcheck // A term carries its own direction.
		}
	}
	if c.Limit > 0 {
		b.SQL(fmt.Sprint("\nLIMIT ", c.Limit))
	}
	return aroundLineBreaks.Replace(b.String())
}

var aroundLineBreaks = strings.NewReplacer(" \n ", "\n", " \n", "\n", "\n SELECT", "\nSELECT")

func isEmpty(condition string) bool { return condition == "" }

// onLines starts each item on an indented line. A tab survives the trimming of the builder's spaces.
func onLines(items []string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = indent("\n" + item)
	}
	return lines
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n\t") }

// Nested returns the SELECT in brackets, as a subquery.
func (c Clauses) Nested() string { return nested(c.String()) }

// As returns the SELECT as a table of a name.
func (c Clauses) As(alias string) string { return c.Nested() + " AS " + alias }

func nested(sql string) string { return "(" + indent("\n"+strings.TrimSpace(sql)) + "\n)" }

// UnionAll returns the rows of several SELECTs as one subquery.
func UnionAll(selects ...Clauses) string {
	parts := make([]string, len(selects))
	for i, s := range selects {
		parts[i] = s.String()
	}
	return nested(strings.Join(parts, "\nUNION ALL\n"))
}

// Identifier quotes the one column whose name is a keyword.
func Identifier(name string) string {
	if name == "group" {
		return "`group`"
	}
	return name
}

// Named gives a value a column's name.
func Named(value, name string) string { return value + " AS " + Identifier(name) }

// fill puts SQL in the place of each ${name} of a statement that is written out in a file.
func fill(statement string, parts map[string]string) string {
	named := make(map[string]any, len(parts))
	for name, sql := range parts {
		named[name] = sqlbuilder.Raw(sql)
	}
	sql, _ := sqlbuilder.BuildNamed(statement, named).Build()
	return nested(sql)
}
