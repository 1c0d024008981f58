// Package report asks the ledger's views the questions that users ask. The
// commands, the API and the pages all read through it.
package report

import (
	"context"
	"fmt"
	"io"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// Reader runs queries on the ledger.
type Reader struct{ conn driver.Conn }

// New returns a reader on a pool of connections to the ledger's database.
func New(conn driver.Conn) *Reader { return &Reader{conn: conn} }

// Conn returns the pool.
func (r *Reader) Conn() driver.Conn { return r.conn }

// Parquet writes a query's result as a Parquet file. The reader must be
// connected over HTTP.
func (r *Reader) Parquet(ctx context.Context, q query.Query, w io.Writer) error {
	file, err := r.conn.QueryFormat(ctx, "Parquet", q.SQL, q.Values()...)
	if err != nil {
		return fmt.Errorf("asking for Parquet: %w", err)
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
