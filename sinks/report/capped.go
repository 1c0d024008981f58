package report

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// Cap bounds what one query may cost the database.
type Cap struct {
	Time time.Duration
	// Memory is in bytes.
	Memory uint64
}

// Capped returns a reader whose queries fail past a cap. A ClickHouse user with
// readonly = 1 may change no setting, so that user's own limits hold instead.
func (r *Reader) Capped(ctx context.Context, limit Cap) (*Reader, error) {
	var fixed bool
	if err := r.conn.QueryRow(ctx, "SELECT "+query.FixedSettingsSQL).Scan(&fixed); err != nil {
		return nil, err
	}
	settings := clickhouse.Settings{}
	if !fixed {
		settings["max_execution_time"], settings["max_memory_usage"] = limit.Time.Seconds(), limit.Memory
		// By default these spill to disk only near the server's own limit, which is far above the cap.
		settings["max_bytes_before_external_group_by"] = limit.Memory / 4
		settings["max_bytes_before_external_sort"] = limit.Memory / 4
		settings["max_bytes_ratio_before_external_sort"] = 0
	}
	return &Reader{conn: cappedConn{r.conn, settings}, auditor: r.auditor}, nil
}

// TooCostly reports whether a query ran out of time or memory.
func TooCostly(err error) bool {
	const timeoutExceeded, tooSlow, memoryLimitExceeded = 159, 160, 241
	if exception, ok := errors.AsType[*clickhouse.Exception](err); ok {
		return exception.Code == timeoutExceeded || exception.Code == tooSlow || exception.Code == memoryLimitExceeded
	}
	return errors.Is(err, context.DeadlineExceeded)
}

// cappedConn gives each query these settings and no others.
type cappedConn struct {
	driver.Conn
	settings clickhouse.Settings
}

func (c cappedConn) with(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(maps.Clone(c.settings)))
}

func (c cappedConn) Query(ctx context.Context, sql string, args ...any) (driver.Rows, error) {
	return c.Conn.Query(c.with(ctx), sql, args...)
}

func (c cappedConn) QueryRow(ctx context.Context, sql string, args ...any) driver.Row {
	return c.Conn.QueryRow(c.with(ctx), sql, args...)
}

func (c cappedConn) Select(ctx context.Context, rows any, sql string, args ...any) error {
	return c.Conn.Select(c.with(ctx), rows, sql, args...)
}
