// Package report asks the ledger's views the questions that users ask. The
// commands, the API and the pages all read through it.
package report

import (
	"context"
	"fmt"
	"io"

	"github.com/ClickHouse/clickhouse-go/v2"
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

func (q Query) args() []any {
	args := make([]any, len(q.Args))
	for i, arg := range q.Args {
		args[i] = arg
	}
	return args
}

func (r *Reader) query(ctx context.Context, q Query) (driver.Rows, error) {
	return r.conn.Query(clickhouse.Context(ctx, clickhouse.WithoutProfileEvents()), q.SQL, q.args()...)
}

// selectAll returns a query's rows as structs whose `ch` tags name its columns.
func selectAll[Row any](ctx context.Context, r *Reader, q Query) ([]Row, error) {
	var rows []Row
	err := r.conn.Select(clickhouse.Context(ctx, clickhouse.WithoutProfileEvents()), &rows, q.SQL, q.args()...)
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
