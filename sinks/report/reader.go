// Package report is the catalogue of the questions that users ask of the ledger. The commands, the API and the
// pages all read through it. A report declares its parameters and columns, and has sinks/query build its SELECT.
package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Reader runs queries on the ledger.
type Reader struct {
	conn    driver.Conn
	auditor Auditor
	// facts has what a reader for one page has been told. It is nil in any other.
	facts *sync.Map
}

// New returns a reader on a pool of connections to the ledger's database.
func New(conn driver.Conn) *Reader { return &Reader{conn: conn} }

// Conn returns the pool.
func (r *Reader) Conn() driver.Conn { return r.conn }

// Viewer is who asks. The zero value sees no run.
type Viewer = query.Viewer

// ErrForbidden is the answer to a viewer who may not see a report.
var ErrForbidden = errors.New("only administrators may see this, since it draws on everybody's jobs")

// Question is a report whose parameters have been read, ready for Reader.Answer.
type Question struct {
	// Query is empty unless the report HasSQL.
	query.Query
	// From and To are the period that was taken, in Zone. They are zero if the report has none.
	From, To time.Time
	Zone     *time.Location
	// Coverage is the part of the period that the ledger covers, on the chosen clusters.
	Coverage query.Coverage
	// Uncovered has a sentence for each of those clusters that is covered for less than the period.
	Uncovered []string
	// Notes are for the person who reads the rows. They include Uncovered if a figure depends on it.
	Notes []string

	report *Report
	// leastCovered is the part of the period that the ledger covers on the chosen cluster that has least.
	leastCovered float64
	// given are the parameters as the viewer gave them.
	given  url.Values
	viewer Viewer
	// fields are the columns to keep of a report that has no SQL.
	fields []string
	// withRollups is set if the ledger may have a quicker way to the same rows than Query.
	withRollups func(context.Context) (query.Query, error)
}

// Prepare turns a report's parameters into a question whose answer shows only what the viewer may see.
// It fails with a *ParameterError or ErrForbidden where the fault is the asker's.
func (r *Reader) Prepare(ctx context.Context, report *Report, values url.Values, viewer Viewer) (*Question, error) {
	forbidden := fmt.Errorf("%s: %w", report.Name, ErrForbidden)
	if report.Audience == Administrators && !viewer.Everything {
		return nil, forbidden
	}
	if r.facts == nil {
		r = r.ForOnePage()
	}
	q := newRequest(r, report, values, viewer)
	q.takeSiteZone(ctx)
	q.takeAttributes(ctx)
	switch {
	case q.err != nil:
	case report.HasSQL():
		q.buildQuery(ctx)
	default:
		q.prepareAudit()
	}
	if q.err != nil {
		return nil, q.err
	}
	// A report that claims to be scoped, but that read no runs through the builder, has applied no scope.
	if report.Audience == Scoped && !viewer.Everything && !q.scoped {
		return nil, forbidden
	}
	return &q.Question, nil
}

// Answer returns a question's rows.
func (r *Reader) Answer(ctx context.Context, question *Question) (*table.Table, error) {
	result, err := r.answer(ctx, question)
	if err == nil && len(result.Columns) == 0 && question.report.HasSQL() {
		// Over HTTP, ClickHouse does not name the columns of a result that has no rows.
		described := query.Query{SQL: "DESCRIBE (" + question.SQL + ")", Args: question.Args}
		result.Columns, err = r.firstCells(ctx, described)
	}
	if err == nil {
		question.report.labelAttributes(result.Columns)
	}
	return result, err
}

func (r *Reader) answer(ctx context.Context, question *Question) (*table.Table, error) {
	if question.withRollups != nil {
		return r.answerWithRollups(ctx, question)
	}
	if question.report.HasSQL() {
		return r.Table(ctx, question.Query)
	}
	result, err := question.report.audit(ctx, r.auditor, question)
	if err != nil {
		return nil, err
	}
	if result, err = result.Pick(question.fields); err != nil {
		return nil, &ParameterError{"fields", err}
	}
	return result, nil
}

// Parquet writes a query's result as a Parquet file. The reader must be connected over HTTP.
func (r *Reader) Parquet(ctx context.Context, q query.Query, w io.Writer) error {
	file, err := r.conn.QueryFormat(ctx, "Parquet", q.SQL, q.Values()...)
	if err != nil {
		return fmt.Errorf("asking for Parquet: %w", err)
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
