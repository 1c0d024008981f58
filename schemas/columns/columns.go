// Package columns declares, once, each column of a run and each measure that is summed over runs.
// Commands, the API, the pages, the SQL views and the reference tables in the docs all follow from it.
//
// In a declaration's SQL, r is a row of the table `runs`, and @name stands for another column.
// The query builder supplies @from and @to, the bounds of the period, and the few other columns that
// depend on the question.
package columns

import (
	"strings"
)

// Unit says what a column holds, and so how it is sorted and shown.
type Unit string

// The units.
const (
	Text    Unit = "text"
	List    Unit = "list"
	Flag    Unit = "flag"
	ID      Unit = "id"
	Time    Unit = "time"
	Date    Unit = "date"
	Seconds Unit = "seconds"
	Hours   Unit = "hours"
	Years   Unit = "years"
	Count   Unit = "count"
	// Share runs from 0 to 1.
	Share  Unit = "share"
	Number Unit = "number"
	// Money is in the site's currency.
	Money Unit = "money"
)

// Column is one named value. NULL always means unknown or absent, and never 0.
type Column struct {
	Name string
	Unit Unit
	Help string
	// SQL is empty for a value that r holds under the same name.
	SQL string
	// LeftOut names the columns that say what a total lacks. They are always shown with it.
	LeftOut []string

	// Join is the table that SQL reads besides r.
	Join Join
	// OfModel replaces SQL where a run with several GPU models is divided among them.
	OfModel string
	// InQueue replaces SQL for the time that a run spent in the queue.
	InQueue string
}

// Join names a table that is joined to runs only when a column needs it.
type Join uint8

// The tables that can be joined.
const (
	// JoinPeople is m, the row of the view `memberships` in force for the run.
	JoinPeople Join = iota + 1
	// JoinMeasurements is g, what monitoring saw of the run.
	JoinMeasurements
	// JoinPriorities is t, the terms of the job's priority when they were last seen before its start.
	JoinPriorities
	// JoinParents is p, the row of the view `account_parents` in force for the run.
	JoinParents
)

// Set is a list of columns.
type Set []Column

// Find returns the column of a name.
func (s Set) Find(name string) (Column, bool) {
	for i := range s {
		if s[i].Name == name {
			return s[i], true
		}
	}
	return Column{}, false
}

// Pick returns the columns of some names, in their order. It panics on a name that is not declared.
func (s Set) Pick(names ...string) Set {
	picked := make(Set, len(names))
	for i, name := range names {
		var found bool
		if picked[i], found = s.Find(name); !found {
			panic("no column is declared as " + name)
		}
	}
	return picked
}

// Names returns the columns' names.
func (s Set) Names() []string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.Name
	}
	return names
}

// Declare returns a column. Its SQL may be given in several pieces, which are joined by spaces.
func Declare(name string, unit Unit, help string, sql ...string) Column {
	return Column{Name: name, Unit: unit, Help: help, SQL: strings.Join(sql, " ")}
}

// Leaving returns the column with the names of those that say what it leaves out.
func (c Column) Leaving(names ...string) Column {
	c.LeftOut = names
	return c
}

func (c Column) from(join Join) Column {
	c.Join = join
	return c
}

func (c Column) ofModel(sql string) Column {
	c.OfModel = sql
	return c
}

func (c Column) inQueue(sql string) Column {
	c.InQueue = sql
	return c
}
