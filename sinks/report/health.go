package report

import (
	"context"
	"errors"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Auditor answers the reports that need the streams as well as the database.
type Auditor interface {
	Status(ctx context.Context) (*table.Table, error)
	// Check examines the runs submitted in [from, to), in Unix seconds.
	Check(ctx context.Context, from, to int64) (*table.Table, error)
}

// ErrNoStreams is the answer of a reader without an Auditor to a report that needs one.
var ErrNoStreams = errors.New("this needs the streams, and the server has no NATS")

// WithAuditor returns a reader that can also answer status and check.
func (r *Reader) WithAuditor(auditor Auditor) *Reader { return &Reader{conn: r.conn, auditor: auditor} }

// prepareAudit reads the parameters of a report that has no SQL.
func (q *request) prepareAudit() {
	q.From, q.To, q.fields = q.instant("from"), q.instant("to"), q.list("fields")
	if q.requireOrder(); q.reader.auditor == nil {
		q.fail(ErrNoStreams)
	}
}

// Status says how current each cluster is.
var Status = register(&Report{
	Name: "status", Summary: "How current and complete each cluster is", Audience: Administrators,
	audit: func(ctx context.Context, auditor Auditor, _ *Question) (*table.Table, error) {
		return auditor.Status(ctx)
	},
})

// Check lists what is wrong or suspect in the ledger.
var Check = register(&Report{
	Name: "check", Summary: "What the checks find in the runs submitted in a period", Audience: Administrators,
	Parameters: periodParameters,
	audit: func(ctx context.Context, auditor Auditor, q *Question) (*table.Table, error) {
		to := int64(schemas.LatestTime)
		if !q.To.IsZero() {
			to = q.To.Unix()
		}
		return auditor.Check(ctx, max(q.From.Unix(), 0), to)
	},
})
