package api

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// statusQuery answers the status report by a query of the test's choice.
type statusQuery struct {
	report.Auditor
	reader *report.Reader
	sql    string
}

func (s statusQuery) Status(ctx context.Context) (*table.Table, error) {
	return s.reader.Table(ctx, query.Query{SQL: s.sql})
}

func TestALedgerThatIsBeingFilledIsNoFailure(t *testing.T) {
	problem := ProblemOf(fmt.Errorf("usage: %w", schemas.ErrIncomplete))
	assert.Equal(t, http.StatusServiceUnavailable, problem.Status)
	assert.Contains(t, problem.Message, "being filled")
}

func TestQueriesPastTheCapFailVisibly(t *testing.T) {
	t.Parallel()
	ledger, err := clickhouse.Open(clickhouse.Config{URL: testbed.EmptyDatabase(t)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, ledger.Close()) })
	require.NoError(t, ledger.Migrate(t.Context()))

	get := func(limit report.Cap, sql string) (int, error) {
		reader, err := report.New(ledger.Conn()).Capped(t.Context(), limit)
		require.NoError(t, err)
		audited := reader.WithAuditor(statusQuery{reader: reader, sql: sql})
		handler := Handler(audited, nil, slog.New(slog.DiscardHandler))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(w, auth.WithViewer(r, report.Viewer{Everything: true}))
		}))
		defer server.Close()
		address := server.URL + Root + "status?output=csv"
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		require.NoError(t, err)
		response, err := server.Client().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return response.StatusCode, err
	}
	const large = "SELECT uniqExact(number) FROM numbers(1000000)"
	for _, c := range []struct {
		limit  report.Cap
		sql    string
		status int
		err    error
	}{
		{Cap, large, http.StatusOK, nil},
		{report.Cap{Time: time.Minute, Memory: 5 << 20}, large, http.StatusUnprocessableEntity, nil},
		{
			report.Cap{Time: 100 * time.Millisecond}, "SELECT count() FROM system.numbers",
			http.StatusUnprocessableEntity, nil,
		},
		// This one fails after rows have been sent.
		{Cap, "SELECT number, throwIf(number = 300000) FROM system.numbers", http.StatusOK, io.ErrUnexpectedEOF},
	} {
		status, err := get(c.limit, c.sql)
		assert.Equal(t, c.status, status, c.sql)
		assert.ErrorIs(t, err, c.err, c.sql)
	}
}
