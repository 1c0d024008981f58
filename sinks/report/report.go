// Package report asks the ledger's views the questions that users ask. The
// commands, the API and the pages all read through it.
package report

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// Reader runs queries on the ledger.
type Reader struct{ conn driver.Conn }

// New returns a reader on a pool of connections to the ledger's database.
func New(conn driver.Conn) *Reader { return &Reader{conn: conn} }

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
			return quote(value)
		case []string:
			return "[" + joinEach(value, quote) + "]"
		default:
			return fmt.Sprint(value)
		}
	})
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\x00", `\0`)

func quote(text string) string { return "'" + stringEscaper.Replace(text) + "'" }

// joinEach spells each item, and puts commas between them.
func joinEach[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

func (q Query) args() []any {
	args := make([]any, len(q.Args))
	for i, arg := range q.Args {
		args[i] = arg
	}
	return args
}

func (r *Reader) query(ctx context.Context, q Query) (driver.Rows, error) {
	return r.conn.Query(ctx, q.SQL, q.args()...)
}

// selectAll returns a query's rows as structs whose `ch` tags name its columns.
func selectAll[Row any](ctx context.Context, r *Reader, q Query) ([]Row, error) {
	var rows []Row
	err := r.conn.Select(ctx, &rows, q.SQL, q.args()...)
	return rows, err
}

// Parquet writes a query's result as a Parquet file. The reader must be
// connected over HTTP.
func (r *Reader) Parquet(ctx context.Context, q Query, w io.Writer) error {
	file, err := r.conn.QueryFormat(ctx, "Parquet", q.SQL, q.args()...)
	if err != nil {
		return fmt.Errorf("asking for Parquet: %w", err)
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
