package clickhouse

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
)

// trustTime is how long queries skip the check after the database was seen to be whole.
const trustTime = 2 * time.Second

// Whole fails if the database's figures cannot be trusted: it has lost a part, it is being
// filled, or a worker has found a loss in its streams. It needs only the right to read.
func (l *Ledger) Whole(ctx context.Context) error {
	watermarks, err := l.Watermarks(ctx)
	if l.IsDamage(err) {
		return fmt.Errorf("%w; `sluice work` or `sluice check` fills it again from the streams", err)
	}
	if err != nil {
		return err
	}
	if err := watermarks.Lost(); err != nil {
		return err
	}
	if watermarks.Filling() {
		return schemas.ErrIncomplete
	}
	if len(watermarks.Values) > 0 {
		return nil
	}
	// No worker has opened it since it was created or migrated. A migration leaves rows
	// in some tables and none in others.
	if empty, err := l.IsEmpty(ctx); empty || err != nil {
		return err
	}
	return schemas.ErrIncomplete
}

// noteWhole spares the next queries their check if the watermarks that were just read show that the database is whole.
// Any others end that trust.
func (l *Ledger) noteWhole(watermarks schemas.Watermarks, err error) {
	var seen *time.Time
	if err == nil && len(watermarks.Values) > 0 && watermarks.Lost() == nil && !watermarks.Filling() {
		seen = new(time.Now())
	}
	l.seenWhole.Store(seen)
}

func (l *Ledger) isTrusted() bool {
	seen := l.seenWhole.Load()
	return seen != nil && time.Since(*seen) < trustTime
}

// GuardedConn returns the pool for those who read figures. Its queries fail while Whole does.
func (l *Ledger) GuardedConn() driver.Conn { return &guardedConn{Conn: l.conn, ledger: l} }

type guardedConn struct {
	driver.Conn
	ledger *Ledger
	// checking lets one of several queries check for them all.
	checking sync.Mutex
}

func (c *guardedConn) check(ctx context.Context) error {
	c.checking.Lock()
	defer c.checking.Unlock()
	if c.ledger.isTrusted() {
		return nil
	}
	// The caller's context carries its own query's settings and parameters.
	own, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return c.ledger.Whole(own)
}

// explain gives a query's failure on a corrupt file its remedy, and asks for a verification.
func (c *guardedConn) explain(err error) error {
	if !isCorrupt(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), trustTime)
	defer cancel()
	if watermarks, err := c.ledger.Watermarks(ctx); err == nil {
		suspected := map[schemas.Watermark]uint64{schemas.LastSuspected: watermarks.NextTime(time.Now())}
		_ = c.ledger.SaveWatermarks(ctx, schemas.Watermarks{Values: suspected}) // a reader's login may not write
	}
	return fmt.Errorf("%w\nif the database is damaged, `sluice check` fills it again from the streams", err)
}

func (c *guardedConn) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	if err := c.check(ctx); err != nil {
		return nil, err
	}
	rows, err := c.Conn.Query(ctx, query, args...)
	if err != nil {
		return nil, c.explain(err)
	}
	return guardedRows{rows, c}, nil
}

func (c *guardedConn) Select(ctx context.Context, dest any, query string, args ...any) error {
	if err := c.check(ctx); err != nil {
		return err
	}
	return c.explain(c.Conn.Select(ctx, dest, query, args...))
}

func (c *guardedConn) QueryRow(ctx context.Context, query string, args ...any) driver.Row {
	if err := c.check(ctx); err != nil {
		return failedRow{err}
	}
	row := c.Conn.QueryRow(ctx, query, args...)
	if err := row.Err(); err != nil {
		return failedRow{c.explain(err)}
	}
	return row
}

type guardedRows struct {
	driver.Rows
	conn *guardedConn
}

func (r guardedRows) Err() error { return r.conn.explain(r.Rows.Err()) }

type failedRow struct{ err error }

func (r failedRow) Err() error           { return r.err }
func (r failedRow) Scan(...any) error    { return r.err }
func (r failedRow) ScanStruct(any) error { return r.err }
