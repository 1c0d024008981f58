package testbed

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

// spare has the URLs of the databases that earlier tests left, emptied.
var spare struct {
	sync.Mutex
	urls []string
}

func takeSpare(tb testing.TB) string {
	tb.Helper()
	spare.Lock()
	defer spare.Unlock()
	last := len(spare.urls) - 1
	if last < 0 {
		return ClickHouse(tb)
	}
	url := spare.urls[last]
	spare.urls = spare.urls[:last]
	return url
}

// EmptyDatabase returns the native URL of a database that has this build's tables and views, and no rows.
// Creating those takes half a second, so a later test gets the same database, unless this one replaces or alters any.
func EmptyDatabase(tb testing.TB) string {
	tb.Helper()
	url := takeSpare(tb)
	ledger := Ledger(tb, clickhouse.Config{URL: url})
	require.NoError(tb, ledger.Migrate(tb.Context()))
	inspect := func() (definitions uint64, filled []string, err error) {
		err = ledger.Conn().QueryRow(context.Background(), `
			WITH (SELECT count() FROM system.detached_parts WHERE database = currentDatabase()) AS detached
			SELECT sum(cityHash64(uuid, metadata_modification_time, assumeNotNull(detached))),
				groupArrayIf(name, total_rows > 0)
			FROM system.tables WHERE database = currentDatabase()`).Scan(&definitions, &filled)
		return definitions, filled, err
	}
	before, _, err := inspect()
	require.NoError(tb, err)
	tb.Cleanup(func() {
		after, filled, err := inspect() // It fails if the test dropped the database.
		if tb.Failed() || err != nil || after != before {
			return
		}
		for _, table := range filled {
			require.NoError(tb, ledger.Conn().Exec(context.Background(), "TRUNCATE TABLE "+table))
		}
		spare.Lock()
		defer spare.Unlock()
		spare.urls = append(spare.urls, url)
	})
	return url
}
