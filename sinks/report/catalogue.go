package report

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// Report is a question that the commands, the API and the pages can all ask,
// with the same parameters.
type Report struct {
	Name, Summary string
	Parameters    []Parameter
	Audience      Audience

	// build returns the SQL. It leaves faults in the request.
	build func(context.Context, *request) string
}

// Audience says what a report shows to a viewer who may not see everything.
type Audience uint8

// The audiences.
const (
	// Administrators alone see a report that would be wrong for a part of the runs.
	Administrators Audience = iota
	// Scoped reports cover the runs that the viewer may see.
	Scoped
	// Everyone sees a report that tells nothing of any person.
	Everyone
)

// Viewer is who asks. The zero value sees no run.
type Viewer struct {
	// Everything is for administrators.
	Everything bool
	// Person sees the runs that the people list gives to them, or to those whom they supervise.
	Person string
	// Login sees the runs of that login that the people list gives to nobody.
	Login string
}

// ErrForbidden is the answer to a viewer who may not see a report.
var ErrForbidden = errors.New("only administrators may see this, since it draws on everybody's jobs")

// Reports returns every report.
func Reports() []*Report {
	return []*Report{
		Usage, Overview, Jobs, Load, Utilization, Groups, Waits, Arrays, Allocations, BurnDown, FairShare, FairShareHistory, Limits,
		People, Unlisted, gpuBillingReport, rgusReport,
	}
}

// Find returns the report of a name, or nil.
func Find(name string) *Report {
	all := Reports()
	if i := slices.IndexFunc(all, func(r *Report) bool { return r.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

var gpuBillingReport = &Report{
	Name: "gpu-billing", Summary: "The timeline of GPU weights", Audience: Everyone, Parameters: []Parameter{clusterParameter},
	build: func(_ context.Context, q *request) string {
		return "SELECT * FROM gpu_billing AS r WHERE " + q.matching("cluster") + " ORDER BY cluster, since, partition, gpu_type"
	},
}

var rgusReport = &Report{
	Name: "rgus", Summary: "What each GPU model is worth in RGUs", Audience: Everyone,
	build: func(context.Context, *request) string { return RGUWeights().SQL },
}

// Question is a report with its parameters settled, ready for Reader.Table.
type Question struct {
	query.Query
	// From and To are the period that was taken, in Zone; zero if the report has none.
	From, To time.Time
	Zone     *time.Location
	// Notes are for the person who reads the rows.
	Notes []string
}

// Prepare turns a report's parameters into a query that shows only what the
// viewer may see. It fails with a *ParameterError or ErrForbidden where the
// fault is the asker's.
func (r *Reader) Prepare(ctx context.Context, report *Report, values url.Values, viewer Viewer) (*Question, error) {
	if report.Audience == Administrators && !viewer.Everything {
		return nil, fmt.Errorf("%s: %w", report.Name, ErrForbidden)
	}
	q := newRequest(r, report, values, viewer)
	if q.err != nil {
		return nil, q.err
	}
	q.SQL = strings.TrimSpace(report.build(ctx, q))
	if q.joinsMeasured {
		q.SQL += q.keepJoinOrder(ctx)
	}
	if q.err != nil {
		return nil, q.err
	}
	if report.Audience == Scoped && !viewer.Everything && !q.scoped {
		return nil, fmt.Errorf("%s: %w", report.Name, ErrForbidden)
	}
	return &q.Question, nil
}

// keepJoinOrder stops the planner from hashing the wide rows of runs in place of the
// narrow ones of measurements. A user with readonly = 1 may change no setting.
func (q *request) keepJoinOrder(ctx context.Context) string {
	if selectOne[struct {
		Frozen bool `ch:"frozen"`
	}](ctx, q, "SELECT toBool(getSetting('readonly') = 1) AS frozen").Frozen {
		return ""
	}
	return "\nSETTINGS query_plan_join_swap_table = 0"
}
