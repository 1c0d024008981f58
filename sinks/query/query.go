// Package query builds and runs the SELECTs over the ledger: those of the reports, and those behind the views.
//
// A Frame holds a question's period and calendar. Runs selects from the table of runs within a frame, and
// applies the filters, the viewer's scope and supervisors' splits. Totals sums declared measures over them.
package query

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Query is SQL with the values of its {name:Type} parameters. Users' text goes
// only into the values.
type Query struct {
	SQL  string
	Args []driver.NamedValue
}

var placeholder = regexp.MustCompile(`\{(\w+):[\w()]+\}`)

// String returns SQL that runs by itself, with each value in its place.
func (q Query) String() string {
	return placeholder.ReplaceAllStringFunc(q.SQL, func(found string) string {
		name := placeholder.FindStringSubmatch(found)[1]
		i := slices.IndexFunc(q.Args, func(arg driver.NamedValue) bool { return arg.Name == name })
		if i < 0 {
			return found
		}
		switch value := q.Args[i].Value.(type) {
		case string:
			return Quote(value)
		case []string:
			return "[" + JoinEach(value, Quote) + "]"
		default:
			return fmt.Sprint(value)
		}
	})
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\x00", `\0`)

// Quote spells text as a string of SQL.
func Quote(text string) string { return "'" + stringEscaper.Replace(text) + "'" }

// JoinEach spells each item, and puts commas between them.
func JoinEach[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

// Values returns the arguments as the driver takes them.
func (q Query) Values() []any {
	args := make([]any, len(q.Args))
	for i, arg := range q.Args {
		args[i] = arg
	}
	return args
}

// Rows runs a query.
func Rows(ctx context.Context, conn driver.Conn, q Query) (driver.Rows, error) {
	return conn.Query(ctx, q.SQL, q.Values()...)
}

// Select returns a query's rows as structs whose `ch` tags name its columns.
func Select[Row any](ctx context.Context, conn driver.Conn, q Query) ([]Row, error) {
	var rows []Row
	err := conn.Select(ctx, &rows, q.SQL, q.Values()...)
	return rows, err
}
