package report

import (
	"context"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// ForOnePage returns a reader that asks only once for each fact that shapes a query, such as the coverage.
// Its reports therefore agree on those facts. It must not outlive the request that it serves.
func (r *Reader) ForOnePage() *Reader {
	page := *r
	page.facts = new(sync.Map)
	return &page
}

// remember returns what read gave when a reader for one page first asked under a key. Any other reader asks anew.
func remember[Fact any](r *Reader, key string, read func() (Fact, error)) (Fact, error) {
	if r.facts == nil {
		return read()
	}
	once, _ := r.facts.LoadOrStore(key, sync.OnceValues(read))
	return once.(func() (Fact, error))()
}

// rememberRows is remember for the rows of a query.
func rememberRows[Row any](ctx context.Context, r *Reader, facts query.Query) ([]Row, error) {
	return remember(r, facts.String(), func() ([]Row, error) { return query.Select[Row](ctx, r.conn, facts) })
}

// selectFacts asks the ledger for rows that shape the query. After a fault, it asks nothing.
func selectFacts[Row any](ctx context.Context, q *request, facts query.Query) (rows []Row) {
	if q.err == nil {
		rows, q.err = rememberRows[Row](ctx, q.reader, facts)
	}
	return rows
}

// selectOne is selectFacts for one row.
func selectOne[Row any](ctx context.Context, q *request, fact query.Query) (row Row) {
	if rows := selectFacts[Row](ctx, q, fact); len(rows) > 0 {
		row = rows[0]
	}
	return row
}
